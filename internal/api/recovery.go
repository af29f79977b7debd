package api

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
)

// forgottenShown bounds the forgotten operations that are listed for an account, and the quarantined ones.
const forgottenShown = 100

var errNoUsers = &client.Error{Code: client.ErrForbidden, Message: "this takes two operators, and the NATS server has no users to tell them apart"}

func (s *Service) recovery(ctx context.Context, _ ledger.Caller, _ struct{}) (client.Recovery, error) {
	return s.showRecovery(ctx, s.Engine.Recoveries())
}

type endRecoveryRequest struct {
	Account events.AccountName `json:"account"`
	// Reason says what was checked at the provider, in place of its evidence.
	Reason request.Prose `json:"reason"`
}

func (s *Service) endRecovery(ctx context.Context, caller ledger.Caller, r endRecoveryRequest) (client.Recovery, error) {
	if caller.Actor == Anonymous {
		return client.Recovery{}, errNoUsers
	}
	recording, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	recovery, err := s.Engine.OverrideRecovery(recording, caller, r.Account, string(r.Reason))
	if err != nil {
		return client.Recovery{}, err
	}
	// The follower may not have come to the new record yet.
	all := s.Engine.Recoveries()
	all[r.Account] = recovery
	return s.showRecovery(ctx, all)
}

func (s *Service) showRecovery(ctx context.Context, all map[events.AccountName]ledger.Recovery) (client.Recovery, error) {
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	setAside := 0
	inDoubt, forgotten := map[events.AccountName]int{}, map[events.AccountName][]events.OperationID{}
	status := s.Engine.Survey(func(entity events.EntityID, watch events.Watch) {
		if entity.Kind() == events.EntityEarly {
			setAside++
		} else if watch.Doubted {
			inDoubt[watch.Account]++
		}
		if watch.Forgotten != "" {
			forgotten[watch.Account] = append(forgotten[watch.Account], watch.Forgotten)
		}
	})
	var recovering []events.AccountName
	for account, r := range all {
		if r.UnderWay() {
			recovering = append(recovering, account)
		}
	}
	slices.Sort(recovering)
	reply := client.Recovery{
		Accounts: []client.AccountRecovery{}, SetAside: setAside,
		QuarantinedRecords: status.Quarantined, Quarantined: quarantinedIn(status.Board), MendedRecords: len(status.Mended),
	}
	for _, account := range slices.Sorted(maps.Keys(all)) {
		r, ids := all[account], forgotten[account]
		shown := client.AccountRecovery{
			Account: account, Cause: r.Cause, Detail: r.Detail, From: r.From, To: r.To, EndedAt: r.EndedAt,
			ProposedBy: r.ProposedBy, ApprovedBy: r.ApprovedBy, Paused: s.Engine.Paused(account), InDoubt: inDoubt[account], ForgottenCount: len(ids),
		}
		if r.UnderWay() && !r.From.IsZero() {
			shown.KeysSafeUntil = s.Engine.Policy(account).KeySafeUntil(r.From)
		}
		slices.Sort(ids)
		for _, id := range ids[:min(len(ids), forgottenShown)] {
			findings, err := s.Engine.KeptFindings(ctx, account, id)
			if err != nil && !ledger.Quarantined(err) {
				return reply, err
			}
			shown.Forgotten = append(shown.Forgotten, client.Forgotten{ID: id, Findings: findings})
		}
		shown.NextSteps = slices.Concat(s.evidenceSteps(shown, r), resubmitSteps(shown, r), s.resumeSteps(shown, recovering))
		reply.Accounts = append(reply.Accounts, shown)
	}
	return reply, nil
}

func quarantinedIn(board engine.Board) []events.EntityID {
	entities := slices.AppendSeq(slices.Collect(maps.Values(board.Damaged)), maps.Keys(board.Unloadable))
	slices.Sort(entities)
	entities = slices.DeleteFunc(slices.Compact(entities), func(entity events.EntityID) bool { return entity == "" })
	return entities[:min(len(entities), forgottenShown)]
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (s *Service) evidenceSteps(a client.AccountRecovery, r ledger.Recovery) []string {
	if !r.UnderWay() {
		return []string{}
	}
	override := fmt.Sprintf("two operators compare with the provider and each run: ledger recovery end %s --reason TEXT", a.Account)
	var steps []string
	switch from, to := s.Recoverer.ReportsNeeded(a.Account, r.Loss); {
	case s.Engine.Lists(a.Account):
		steps = append(steps, fmt.Sprintf("The ledger is reading the provider's lists, and ends the recovery by itself after %s.", stamp(s.Engine.QuietAt(a.Account, r.Loss))))
	case r.From.IsZero():
		steps = append(steps, "Import the provider's reports of every attempt, as far back as an intent could be submitted again. The window has no known start, so then "+override)
	default:
		steps = append(steps, fmt.Sprintf(
			"The recovery ends once reports of every attempt, holds included, cover %s to %s. Announced ones are imported by themselves; for others run: ledger import --account %s --from TIME --to TIME FILE",
			stamp(from), stamp(to), a.Account))
	}
	if err := s.Recoverer.Failure(a.Account); err != nil {
		steps = append(steps, fmt.Sprintf("The latest try at the evidence failed: %v. If that cannot be mended, %s", err, override))
	}
	if r.ProposedBy != "" {
		steps = append(steps, fmt.Sprintf("%s has proposed to end the recovery without evidence. It ends when another operator does so too.", r.ProposedBy))
	}
	return steps
}

func resubmitSteps(a client.AccountRecovery, r ledger.Recovery) []string {
	if !r.UnderWay() && !a.Paused && a.ForgottenCount == 0 {
		return nil
	}
	since := "since " + stamp(r.From)
	if r.From.IsZero() {
		since = "so far"
	}
	steps := []string{fmt.Sprintf("Have your services submit again, unchanged and in any order, every intent that they sent %s. Each meets its own effect. "+
		"Leave out one that was rejected or cancelled unsent, has no successor and is no longer wanted: it would count as new.", since)}
	if a.Paused {
		steps = append(steps, fmt.Sprintf("Give again any verdict that was given %s, or its operation may be resent after the resume.", since))
	}
	return steps
}

func (s *Service) resumeSteps(a client.AccountRecovery, recovering []events.AccountName) []string {
	resume := fmt.Sprintf("ledger resume %s --reason TEXT", a.Account)
	keysDead := slices.Contains(recovering, a.Account) && !s.Engine.Now().Before(a.KeysSafeUntil)
	switch {
	case keysDead:
		return []string{"The provider may have forgotten the window's keys, so nothing that moves money is sent until the recovery ends, resumed or not."}
	case !a.Paused:
		return nil
	case len(recovering) == 0:
		return []string{"Every account has recovered, so it is safe to run: " + resume}
	default:
		return []string{fmt.Sprintf("Resume once %v have recovered. To do it sooner, two operators check that no order was paid again or with another account in the window, and each run: %s --override", recovering, resume)}
	}
}
