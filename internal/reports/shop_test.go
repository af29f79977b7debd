package reports_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

// shop is a whole ledger with its views, seen from one provider account.
type shop struct {
	*ledgertest.Rig
	t        *testing.T
	account  events.AccountName
	provider sandbox.Provider
	opened   time.Time
	views    *projections.Store
	// omits means that a payment is missing from the files, which therefore cover nothing.
	omits bool
}

// eachShop runs a test at each provider.
func eachShop(t *testing.T, test func(t *testing.T, s *shop)) {
	t.Parallel()
	for _, provider := range []sandbox.Provider{sandbox.Stripe, sandbox.Adyen} {
		t.Run(string(provider), func(t *testing.T) {
			t.Parallel()
			test(t, newShop(t).at(provider))
		})
	}
}

// withDefaultMethods leaves it open whether the provider settles every payment method.
func withDefaultMethods(account *config.Account) { account.SettledElsewhere = nil }

func newShop(t *testing.T, adjust ...func(*config.Account)) *shop {
	s := &shop{t: t, opened: time.Now().Add(-time.Hour)}
	s.Rig = ledgertest.New(t, func(settings *config.Config) {
		settings.Retry.CancelAfter = config.For(100 * day)
		settings.Retry.Budget = config.For(30 * day)
		settings.Retry.FirstQuery = config.For(100 * day)
		for name, account := range settings.Accounts {
			account.Rate, account.Pull, account.SettleMargin = 100_000, new(false), config.For(day)
			account.SettledElsewhere = []string{}
			for _, each := range adjust {
				each(&account)
			}
			settings.Accounts[name] = account
		}
	})
	var err error
	s.views, err = projections.Open(t.Context(), filepath.Join(t.TempDir(), "views.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.views.Close()) })
	return s
}

func (s *shop) at(provider sandbox.Provider) *shop {
	at := *s
	at.provider, at.account = provider, events.AccountName(provider+"-main")
	return &at
}

func (s *shop) intent(order string) events.Intent {
	return ledgertest.Payment(s.account, events.OrderID(string(s.provider)+" "+order))
}

func (s *shop) pay(order string) client.Operation { return s.SubmitAndWait(s.intent(order)) }

func (s *shop) change(payment client.Operation, kind events.Kind, amount events.Amount) client.Operation {
	return s.SubmitAndWait(events.Intent{OrderID: payment.OrderID, Type: kind, Reference: fmt.Sprint(amount), Amount: amount, Currency: "EUR"})
}

func (s *shop) importer(ctx context.Context, request reports.Request) (reply reports.Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, request.Step.Timeout())
	defer cancel()
	err = s.Call(ctx, "import", request, &reply)
	return reply, err
}

// importAll imports reports as all that there is until now.
func (s *shop) importAll(reports ...sandbox.Report) {
	var contents [][]byte
	for _, report := range reports {
		contents = append(contents, reportOf(s.t, s.Sandbox.Sandbox, report))
	}
	_, err := during(importOf(s.importer, s.account, contents...), s.opened, s.Sandbox.Now().Add(-time.Minute)).Run(s.t.Context())
	if s.omits {
		require.ErrorContains(s.t, err, "the reports lack 1 of the operations")
	} else {
		require.NoError(s.t, err)
	}
}

// gather has the provider pay out, waits until all is due, and brings in the evidence as its users would.
func (s *shop) gather() {
	_, err := s.Sandbox.Payout(s.provider)
	require.NoError(s.t, err)
	s.Advance(2 * day)
	if s.provider == sandbox.Adyen {
		s.importAll(sandbox.AdyenSettlementDetails)
		return
	}
	_, err = importOf(s.importer, s.account).Pull(s.t.Context())
	require.NoError(s.t, err)
}

// gatherAgain brings in the same money from the provider's other reports.
func (s *shop) gatherAgain() {
	if s.provider == sandbox.Adyen {
		s.importAll(sandbox.AdyenPaymentAccounting)
	} else {
		s.importAll(sandbox.StripeBalanceChanges, sandbox.StripePayoutReconciliation)
	}
}

// reconcile returns the account's totals, less its coverage, and its open breaks.
func (s *shop) reconcile() (report.Summary, []reconcile.Break) {
	log := streams.Open(s.Conn)
	defer log.Close()
	require.NoError(s.t, s.views.CatchUp(s.t.Context(), log, nil))
	selection := report.Selection{Account: s.account}
	summary, err := s.views.Reconciliation(s.t.Context(), selection)
	require.NoError(s.t, err)
	page, err := s.views.Breaks(s.t.Context(), projections.BreakFilter{Selection: selection, Status: report.BreakOpen})
	require.NoError(s.t, err)
	summary.Sequence, summary.Coverage, summary.CoverageHistory = 0, nil, nil
	return summary, page.Rows
}

func named(breaks []reconcile.Break) (names []string) {
	for _, b := range breaks {
		names = append(names, fmt.Sprint(b.Kind, " ", b.Reference))
	}
	return names
}
