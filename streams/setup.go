package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// setupPatience covers a cluster's first election.
const setupPatience = time.Minute

// Setup creates the streams that are missing, with replicas copies or, if that
// is zero, three in a cluster. It refuses a stream whose settings can lose
// history, naming the setting. It adds copies where its user may, and otherwise
// fails only if their number was given.
func Setup(ctx context.Context, nc *nats.Conn, replicas int) error {
	ctx, cancel := context.WithTimeout(ctx, setupPatience)
	defer cancel()
	w := newWire(nc)
	if err := checkVersion(w.node(), nc.ConnectedServerVersion()); err != nil {
		return err
	}
	var rows []stream
	if err := patiently(ctx, func() (err error) { rows, err = newSegments(w).rows(ctx); return err }); err != nil {
		return err
	}
	for _, stream := range rows {
		if stream.role == roleQueue {
			if err := patiently(ctx, func() error { return noteVanished(ctx, w) }); err != nil {
				return err
			}
		}
		if err := ensure(ctx, w, stream, replicas); err != nil {
			return err
		}
		if stream.name != streamMarks {
			continue
		}
		// An empty log beside restored feeds must not be taken for a new store.
		var restored restoreState
		err := patiently(ctx, func() (err error) { restored, err = readRestoreState(ctx, w); return err })
		if err != nil {
			return err
		}
		if restored.Stage == restoreBegun {
			return errors.New("a restore into this store did not finish; run it again")
		}
	}
	return nil
}

func ensure(ctx context.Context, w *wire, stream stream, replicas int) error {
	want := stream.config(w.copies(replicas))
	var info jetstream.StreamInfo
	err := patiently(ctx, func() (err error) {
		if info, err = w.info(ctx, want.Name); codeOf(err) != jetstream.JSErrCodeStreamNotFound {
			return err
		}
		if stream.role == roleLog && !stream.mayCreateLog(ctx, w) {
			return nil
		}
		if err = create(ctx, w, stream, want); err == nil || codeOf(err) == jetstream.JSErrCodeStreamNameInUse {
			info, err = w.info(ctx, want.Name)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("set up stream %s: %w", want.Name, err)
	}
	if info.Config.Name == "" {
		return nil
	}
	if err := unsafeStream(info.Config, want); err != nil {
		return err
	}
	if stream.role == roleFeed {
		// Watch tries again, and reports a right that is missing.
		_ = readyFeed(ctx, w, &info)
	}
	have := info.Config.Replicas
	if have >= want.Replicas {
		return nil
	}
	info.Config.Replicas = want.Replicas
	raise := func() error { return call(ctx, w, "STREAM.UPDATE", want.Name, info.Config, &response{}) }
	if replicas == 0 {
		_ = raise() // Inspect reports too few copies.
		return nil
	}
	switch err := patiently(ctx, raise); {
	case err == nil:
		return nil
	case errors.Is(err, ErrDenied):
		return tooFewCopies(have, want.Replicas)
	default:
		return fmt.Errorf("give stream %s %d copies: %w", want.Name, want.Replicas, err)
	}
}

// mayCreateLog is false for a segment that another ledger has retired since it was listed.
func (s stream) mayCreateLog(ctx context.Context, w *wire) bool {
	numbers, _ := newSegments(w).list(ctx) // If that fails wrongly, the server still refuses subjects that overlap.
	return s.name == streamLog && len(numbers) == 0
}

func tooFewCopies(have, want int) error {
	return fmt.Errorf("a stream of the store has %d of %d copies, and only an administrator may add more: run ledger replicate as the user admin", have, want)
}

func create(ctx context.Context, w *wire, stream stream, config jetstream.StreamConfig) error {
	account, err := w.account(ctx)
	if err != nil {
		return err
	}
	if config.MaxBytes, err = stream.share(account.limitsFor(config.Replicas), config.Replicas); err != nil {
		return err
	}
	if config.MaxBytes > 0 && segmentNumber(stream.name) > 1 {
		config.MaxBytes = min(config.MaxBytes, account.unreserved(config.Replicas))
	}
	return call(ctx, w, "STREAM.CREATE", config.Name, config, &response{})
}

// Replicate gives each stream of a store that exists replicas copies or, if that
// is zero, three in a cluster, and waits until they are in step. It takes an administrator's rights.
func Replicate(ctx context.Context, nc *nats.Conn, replicas int) (copies int, err error) {
	w := newWire(nc)
	segments := newSegments(w)
	if _, err := segments.current(ctx); gone(err) {
		return 0, ErrNoStore
	}
	copies = w.copies(replicas)
	if err := Setup(ctx, nc, copies); err != nil {
		return 0, err
	}
	rows, err := segments.rows(ctx)
	if err != nil {
		return 0, err
	}
	behind := func(peer *jetstream.PeerInfo) bool { return !peer.Current }
	for _, stream := range rows {
		for {
			held, err := w.extent(ctx, stream.name, "")
			if err == nil && len(held.Peers)+1 >= copies && !slices.ContainsFunc(held.Peers, behind) {
				break
			}
			if ended := pause(ctx, retryPause); ended != nil {
				return 0, fmt.Errorf("the copies of %s are not yet in step: %w", stream.name, errors.Join(err, ended))
			}
		}
	}
	return copies, nil
}

func unsafeStream(have, want jetstream.StreamConfig) error {
	if faults := unsafeSettings(withoutCountLimit(have), want); len(faults) > 0 {
		return fmt.Errorf("stream %s is not safe for a ledger: %s", want.Name, strings.Join(faults, "; "))
	}
	return nil
}

// patiently repeats a step while a cluster is forming or electing.
func patiently(ctx context.Context, step func() error) error {
	for {
		if err := step(); !transient(err) || pause(ctx, retryPause) != nil {
			return err
		}
	}
}

// transient reports whether a failure may pass by itself, as during an election.
func transient(err error) bool {
	const noPeers, clusterUnavailable jetstream.ErrorCode = 10005, 10008
	codes := []jetstream.ErrorCode{0, noPeers, clusterUnavailable, jetstream.JSErrCodeStreamNotFound}
	return errors.Is(err, ErrUnavailable) && !errors.Is(err, ErrDenied) && slices.Contains(codes, codeOf(err))
}

// unsafeSettings names, as the server does, each setting that can lose or
// alter messages or that the ledger cannot work with.
func unsafeSettings(have, want jetstream.StreamConfig) []string {
	var faults []string
	check := func(bad bool, fault string) {
		if bad {
			faults = append(faults, fault)
		}
	}
	if number := segmentNumber(want.Name); number > 1 || number == 1 && have.Metadata[metaNext] != "" {
		want.Subjects = []string{segment{number: number}.subjects()}
	}
	check(!slices.Equal(have.Subjects, want.Subjects), "subjects must be "+want.Subjects[0])
	check(have.Storage != jetstream.FileStorage, "storage must be file")
	check(have.Retention != want.Retention, "retention must be "+strings.ToLower(want.Retention.String()))
	check(have.PersistMode == jetstream.AsyncPersistMode, "persist_mode must not be async")
	// The age limit of a feed that is trimmed is lifted, and becomes the time for which it keeps notices.
	check(have.MaxAge > 0 && want.Metadata[metaKeep] == "", "max_age must be unlimited")
	check(have.MaxAge > 0 && have.MaxAge < noticeRetention && want.Metadata[metaKeep] != "", "max_age must be at least "+noticeRetention.String())
	check(have.MaxMsgs > 0 && have.Discard == jetstream.DiscardOld, "max_msgs needs discard set to new")
	check(have.MaxBytes > 0 && have.Discard == jetstream.DiscardOld, "max_bytes needs discard set to new")
	check(have.MaxMsgsPerSubject > 0 && want.MaxMsgsPerSubject < 0, "max_msgs_per_subject must be unlimited")
	check(have.DiscardNewPerSubject, "discard_new_per_subject must be off")
	check(have.AllowRollup, "allow_rollup_hdrs must be off")
	check(have.AllowMsgTTL, "allow_msg_ttl must be off")
	check(have.AllowMsgSchedules, "allow_msg_schedules must be off")
	check(have.AllowMsgCounter, "allow_msg_counter must be off")
	check(want.DenyDelete && !have.DenyDelete, "deny_delete must be on")
	check(!want.DenyDelete && have.DenyDelete, "deny_delete must be off")
	check(!have.DenyPurge, "deny_purge must be on")
	check(have.Sealed && have.Metadata[metaNext] == "", "sealed must be off")
	check(have.NoAck, "no_ack must be off")
	check(have.Mirror != nil, "mirror must not be set")
	check(hasRealSource(have), "sources must not be set")
	check(have.SubjectTransform != nil, "subject_transform must not be set")
	check(want.AllowAtomicPublish && !have.AllowAtomicPublish, "allow_atomic must be on")
	check(segmentNumber(want.Name) > 0 && !have.AllowDirect, "allow_direct must be on")
	return faults
}
