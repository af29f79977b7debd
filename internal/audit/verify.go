package audit

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// VerifyOptions are optional.
type VerifyOptions struct {
	// KeyFile is the public key, in PEM form, with which the export must be signed.
	KeyFile string
	// Extends is an earlier manifest, whose log must be the start of this one.
	Extends *Manifest
	// Progress counts bytes.
	Progress Progress
}

// Verify checks an export, and needs nothing but its files. An error means that
// it could not be checked; what is wrong with it is in the report.
func Verify(ctx context.Context, dir string, options VerifyOptions) (Report, error) {
	report := Report{Problems: []Problem{}}
	if err := report.readManifest(dir, options.KeyFile); err != nil {
		return Report{}, err
	}
	file, err := openLog(filepath.Join(dir, LogFile))
	if err != nil {
		return Report{}, err
	}
	defer file.Close()
	scan := &scanner{file: file, progress: options.Progress}
	if options.Extends != nil {
		scan.earlier = options.Extends.Position
	}
	v, err := check(ctx, scan, report, nil)
	if err == nil && (len(v.report.Problems) > len(report.Problems) || len(v.reinstatements) > 0) {
		v, err = v.again(ctx, file, report)
	}
	if err != nil {
		return Report{}, err
	}
	report = *v.report
	report.compare(scan, v.sums.summary())
	if options.Extends != nil {
		if scan.earlierDigest != options.Extends.Digest && v.mends != nil && len(v.mends.putBack) > 0 {
			if scan.earlierDigest, err = v.mends.digestBefore(ctx, file, scan.earlier); err != nil {
				return Report{}, err
			}
		}
		report.compareEarlier(scan, *options.Extends, v.sums.Summary)
	}
	report.Verified = len(report.Problems) == 0
	return report, nil
}

func (r *Report) readManifest(dir, keyFile string) error {
	path := filepath.Join(dir, ManifestFile)
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not an export, or an unfinished one: it has no %s", dir, ManifestFile)
	}
	if err != nil {
		return err
	}
	if r.Manifest, err = parseManifest(path, text); err != nil {
		return err
	}
	var key ed25519.PublicKey
	if keyFile != "" {
		if key, err = readTrustedKey(keyFile, dir); err != nil {
			return err
		}
	}
	return r.checkSignature(dir, text, key)
}

// verifier checks each line's place in the file, and hands its record to the replay.
type verifier struct {
	report *Report
	sums   *tally
	replay *replay
	last   streams.Sequence
	mends  *mends
	// reinstatements are those that the lines so far tell of.
	reinstatements []events.HistoryReinstated
}

// check reads the lines once. Without mends it takes them as they stand.
func check(ctx context.Context, scan *scanner, report Report, mends *mends) (*verifier, error) {
	report.Problems = slices.Clone(report.Problems)
	v := &verifier{report: &report, sums: newTally(), mends: mends}
	v.replay = newReplay(scan.file, v.report)
	err := scan.each(ctx, v.take)
	v.replay.interrupt()
	return v, err
}

// again checks the lines in the light of the mends that this reading has met.
func (v *verifier) again(ctx context.Context, file logText, report Report) (*verifier, error) {
	mends, err := findMends(ctx, file, v)
	if err != nil {
		return nil, err
	}
	return check(ctx, &scanner{file: file}, report, mends)
}

func (v *verifier) take(e entry) error {
	if errors.Is(e.fault, events.ErrNewerFormat) {
		return fmt.Errorf("record %d %w; verify with the release that made the export", e.sequence, e.fault)
	}
	expected := v.last + 1
	if e.sequence == 0 {
		e.sequence = expected
	}
	if v.last = e.sequence; e.sequence != expected {
		v.report.add(Problem{Kind: KindSequence, Sequence: expected, Message: fmt.Sprintf(
			"it is missing or out of order: record %d stands in its place", e.sequence)})
		v.replay.interrupt()
	}
	if e.Entity == "" {
		v.sums.addDamaged(e.sequence, errors.Is(e.fault, errMissing))
	} else {
		v.sums.add(e.sequence, e.Record)
	}
	if reinstated, ok := eventOf[events.HistoryReinstated](e); ok {
		v.reinstatements = append(v.reinstatements, reinstated)
	}
	if v.mends != nil {
		var due bool
		if e, due = v.mends.apply(e, v.report); !due {
			return nil
		}
	}
	if e.fault != nil {
		v.report.add(Problem{Kind: e.kind, Sequence: e.sequence, Entity: e.Entity, Message: "it " + e.fault.Error()})
	}
	if e.Entity == "" {
		v.replay.interrupt()
		return nil
	}
	return v.replay.take(e)
}

func (r *Report) compare(scan *scanner, found Summary) {
	differ := func(format string, args ...any) {
		r.add(Problem{Kind: KindManifest, Message: fmt.Sprintf(format, args...)})
	}
	m := r.Manifest
	switch digest := sumOf(scan.digest); {
	case scan.lines < m.Position:
		differ("the log has %d records, and the manifest says %d: records were removed, or its tail was cut", scan.lines, m.Position)
	case scan.lines > m.Position:
		differ("the log has %d records, and the manifest says %d: records were added", scan.lines, m.Position)
	case digest != m.Digest:
		differ("the log's digest is %s, and the manifest says %q: a record was changed or moved", digest, m.Digest)
	case found.Namespace != m.Namespace:
		differ("the log's namespace is %q, and the manifest says %q", found.Namespace, m.Namespace)
	case found.Counts != m.Counts:
		differ("the log's counts are %+v, and the manifest says %+v", found.Counts, m.Counts)
	case !maps.Equal(found.States, m.States):
		differ("the log's states are %v, and the manifest says %v", found.States, m.States)
	case !slices.Equal(found.Totals, m.Totals):
		differ("the log's totals are %+v, and the manifest says %+v", found.Totals, m.Totals)
	}
}

func (r *Report) compareEarlier(scan *scanner, earlier Manifest, found Summary) {
	var message string
	switch {
	case earlier.Namespace != found.Namespace:
		message = fmt.Sprintf("the earlier manifest is of the namespace %q, and this log is of %q", earlier.Namespace, found.Namespace)
	case earlier.Position > scan.lines:
		message = fmt.Sprintf("the earlier manifest has %d records, and this log only %d: its tail was cut, or the two are swapped", earlier.Position, scan.lines)
	case earlier.Digest != scan.earlierDigest:
		message = fmt.Sprintf("the first %d records are not those of the earlier manifest: history was rewritten or restored from an older backup, or a damaged record was not reinstated", earlier.Position)
	default:
		r.Extends = earlier.Position
		return
	}
	r.add(Problem{Kind: KindExtends, Message: message})
}
