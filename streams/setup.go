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

// Setup creates the streams that are missing. It changes none that exists, and
// refuses one whose settings can lose history, naming the setting.
func Setup(ctx context.Context, nc *nats.Conn, replicas int) error {
	ctx, cancel := context.WithTimeout(ctx, setupPatience)
	defer cancel()
	w := newWire(nc)
	for _, stream := range layout {
		want := stream.config(replicas)
		if err := ensure(ctx, w, want); err != nil {
			return err
		}
		if want.Name != streamMarks {
			continue
		}
		// An empty log beside restored feeds must not be taken for a new store.
		var stage restoreStage
		err := patiently(ctx, func() (err error) { stage, err = readRestoreStage(ctx, w); return err })
		if err != nil {
			return err
		}
		if stage == restoreBegun {
			return errors.New("a restore into this store did not finish; run it again")
		}
	}
	return nil
}

func ensure(ctx context.Context, w *wire, want jetstream.StreamConfig) error {
	var info jetstream.StreamInfo
	err := patiently(ctx, func() (err error) {
		info, err = w.info(ctx, want.Name)
		if codeOf(err) != jetstream.JSErrCodeStreamNotFound {
			return err
		}
		err = call(ctx, w, "STREAM.CREATE", want.Name, want, &response{})
		if err == nil || codeOf(err) == jetstream.JSErrCodeStreamNameInUse {
			info, err = w.info(ctx, want.Name)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("set up stream %s: %w", want.Name, err)
	}
	if faults := unsafeSettings(info.Config, want); len(faults) > 0 {
		return fmt.Errorf("stream %s is not safe for a ledger: %s", want.Name, strings.Join(faults, "; "))
	}
	return nil
}

// patiently repeats a step while a cluster is forming or electing.
func patiently(ctx context.Context, step func() error) error {
	const noPeers, clusterUnavailable jetstream.ErrorCode = 10005, 10008
	for {
		err := step()
		passing := []jetstream.ErrorCode{0, noPeers, clusterUnavailable, jetstream.JSErrCodeStreamNotFound}
		if !errors.Is(err, ErrUnavailable) || !slices.Contains(passing, codeOf(err)) || pause(ctx, retryPause) != nil {
			return err
		}
	}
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
	check(!slices.Equal(have.Subjects, want.Subjects), "subjects must be "+want.Subjects[0])
	check(have.Storage != jetstream.FileStorage, "storage must be file")
	check(have.Retention != want.Retention, "retention must be "+strings.ToLower(want.Retention.String()))
	check(have.Replicas < want.Replicas, fmt.Sprintf("num_replicas is %d, below %d", have.Replicas, want.Replicas))
	check(have.PersistMode == jetstream.AsyncPersistMode, "persist_mode must not be async")
	check(have.MaxAge > 0 && want.MaxAge == 0, "max_age must be unlimited")
	check(have.MaxAge > 0 && have.MaxAge < want.MaxAge, "max_age must be at least "+want.MaxAge.String())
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
	check(have.Sealed, "sealed must be off")
	check(have.NoAck, "no_ack must be off")
	check(have.Mirror != nil, "mirror must not be set")
	check(len(have.Sources) > 0, "sources must not be set")
	check(have.SubjectTransform != nil, "subject_transform must not be set")
	check(want.AllowAtomicPublish && !have.AllowAtomicPublish, "allow_atomic must be on")
	check(want.AllowDirect && !have.AllowDirect, "allow_direct must be on")
	return faults
}
