package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"
)

const (
	// minServerVersion is the first whose backups can be read back and restored.
	minServerVersion = "2.15"
	// FolderSyncVersion is the first that syncs a stream's folder after it creates a file there.
	FolderSyncVersion = "2.15.4"
)

// Syncing says whether the servers sync a message before they acknowledge it.
type Syncing string

// The answers that servers give.
const (
	SyncingAlways Syncing = "always"
	SyncingLate   Syncing = "late"
	// SyncingUnknown means that a server would not tell.
	SyncingUnknown Syncing = "unknown"
)

// Inspection is what the NATS servers say of themselves and of the store.
type Inspection struct {
	Version string
	// Copies is how many of the log there are, or zero if there is no log yet.
	Copies int
	Synced Syncing
	// Unsynced names the servers that do not sync.
	Unsynced []string
	// OldVersion is that of a server before FolderSyncVersion, on which a power cut can take a whole synced file.
	OldVersion string
	// Faults each say what keeps a ledger from working safely, and how to mend it. Syncing is not among them.
	Faults []string
}

// Inspect checks the servers' version, limits and syncing, the connection's
// rights as the ledger's, and the streams' settings and copies. It changes nothing.
func Inspect(ctx context.Context, nc *nats.Conn, replicas int) (Inspection, error) {
	w := newWire(nc)
	found := Inspection{Version: nc.ConnectedServerVersion(), Synced: SyncingUnknown}
	if err := checkVersion(w.node(), found.Version); err != nil {
		found.fault(err)
		return found, nil
	}
	ctx, cancel := context.WithTimeout(ctx, setupPatience)
	defer cancel()
	if me, err := w.whoAmI(ctx); err == nil {
		found.fault(me.lacks(w.nc.NewInbox()))
	} else if errors.Is(err, ErrDenied) {
		found.fault(err)
	}
	found.nodes(ctx, w)
	if least := int64(maxIntentBytes + headerRoom); nc.MaxPayload() < least {
		found.fault(fmt.Errorf("the server's max_payload is %d; raise it to %d or more", nc.MaxPayload(), least))
	}
	err := patiently(ctx, func() error { return found.streams(ctx, w, replicas) })
	if errors.Is(err, ErrDenied) {
		found.fault(err)
		return found, nil
	}
	return found, err
}

func (i *Inspection) fault(err error) {
	if err != nil && !slices.Contains(i.Faults, err.Error()) {
		i.Faults = append(i.Faults, err.Error())
	}
}

func checkVersion(node, version string) error {
	if semver.Compare(semver.MajorMinor("v"+version), "v"+minServerVersion) < 0 {
		return fmt.Errorf("NATS on %s is version %s; upgrade it to %s or later, since a backup of it could not be restored", node, version, minServerVersion)
	}
	return nil
}

func (i *Inspection) noteVersion(version string) {
	if semver.Compare("v"+version, "v"+FolderSyncVersion) < 0 {
		i.OldVersion = version
	}
}

// nodes asks every server for what a client is not told.
func (i *Inspection) nodes(ctx context.Context, w *wire) {
	const minBatchLimit = 16
	if w.alone() {
		i.Synced = SyncingAlways
		return
	}
	i.noteVersion(i.Version)
	nodes, err := w.census(ctx)
	if err != nil {
		return
	}
	for _, node := range nodes {
		i.noteVersion(node.Server.Version)
		name := node.Server.Name
		if !w.replicated() {
			name = w.node()
		}
		i.fault(checkVersion(name, node.Server.Version))
		if !node.Data.Config.SyncAlways {
			i.Unsynced = append(i.Unsynced, name)
		}
		if limit := node.Data.Limits.BatchMessages; limit > 0 && limit < minBatchLimit {
			i.fault(fmt.Errorf("%s has jetstream.limits.batch.max_msgs at %d; raise it to %d or more", name, limit, minBatchLimit))
		}
	}
	// A node that is away is taken to be set up like the others, or no ledger could start without it.
	if i.Synced = SyncingAlways; len(i.Unsynced) > 0 {
		i.Synced = SyncingLate
	}
}

func (i *Inspection) streams(ctx context.Context, w *wire, replicas int) error {
	account, err := w.account(ctx)
	if err != nil {
		return err
	}
	rows, err := newSegments(w).rows(ctx)
	if err != nil {
		return err
	}
	absent := 0
	for _, stream := range rows {
		info, err := w.info(ctx, stream.name)
		if codeOf(err) == jetstream.JSErrCodeStreamNotFound {
			absent++
			continue
		} else if err != nil {
			return err
		}
		want := stream.config(w.copies(replicas))
		if stream.role == roleLog {
			i.Copies = info.Config.Replicas
		}
		if i.fault(unsafeStream(info.Config, want)); info.Config.Replicas < want.Replicas {
			i.fault(tooFewCopies(info.Config.Replicas, want.Replicas))
		}
	}
	limits := account.limitsFor(w.copies(replicas))
	if need := account.Streams + absent; limits.MaxStreams > 0 && need > limits.MaxStreams {
		i.fault(fmt.Errorf("the NATS account's max_streams is %d; raise it to %d or more", limits.MaxStreams, need))
	}
	if absent > 0 {
		_, err := streamNamed(streamLog).share(limits, w.copies(replicas))
		i.fault(err)
	}
	return nil
}

// rights is a list of a user's permissions.
type rights struct {
	Allow []string `json:"allow"`
	Deny  []string `json:"deny"`
}

func (r rights) cover(subject string) bool {
	matches := func(pattern string) bool { return server.SubjectMatchesFilter(subject, pattern) }
	return (len(r.Allow) == 0 || slices.ContainsFunc(r.Allow, matches)) && !slices.ContainsFunc(r.Deny, matches)
}

// ledgerRights lists the subjects to which a ledger publishes.
func ledgerRights() []string {
	needs := []string{
		"$JS.API.INFO", subjectStreamNames, "$JS.API.DIRECT.GET." + streamLog, "$JS.ACK." + streamIntents + ".>",
		"$JS.API.CONSUMER.MSG.NEXT." + streamIntents + "." + intentsConsumer,
	}
	for _, stream := range layout {
		if stream.role != roleQueue {
			needs = append(needs, stream.prefix+">")
		}
		verbs := []string{"STREAM.CREATE.%s", "STREAM.INFO.%s", "STREAM.MSG.GET.%s", "STREAM.LEADER.STEPDOWN.%s"}
		if stream.role == roleFeed || stream.role == roleQueue {
			verbs = append(verbs, "CONSUMER.CREATE.%s.>", "CONSUMER.INFO.%s.*", "CONSUMER.LIST.%s", "CONSUMER.RESET.%s.*", "STREAM.UPDATE.%s")
		}
		if stream.role == roleFeed {
			verbs = append(verbs, "DIRECT.GET.%s")
		}
		for _, verb := range verbs {
			needs = append(needs, "$JS.API."+fmt.Sprintf(verb, stream.name))
		}
	}
	return needs
}

// lacks names the ledger's rights that a user does not have.
func (u userInfo) lacks(inbox string) error {
	var parts []string
	for _, list := range []struct {
		verb  string
		have  rights
		needs []string
	}{{"publish", u.Permissions.Publish, ledgerRights()}, {"subscribe", u.Permissions.Subscribe, []string{inbox, "ledger.api.*", "ledger.money_out.*"}}} {
		if lacking := slices.DeleteFunc(list.needs, list.have.cover); len(lacking) > 0 {
			parts = append(parts, fmt.Sprintf("may not %s to %s", list.verb, strings.Join(lacking, ", ")))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return fmt.Errorf("the NATS user %s %s; give it the rights of the user ledger in this release's nats.conf", u.User, strings.Join(parts, ", and "))
}
