package audit_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/streams"
)

// If this fails, a change has made auditors' existing exports unverifiable. Never record the sample anew.
func TestAnExportOfTheFirstReleaseStillVerifies(t *testing.T) {
	t.Parallel()
	report := verify(t, recorded, audit.VerifyOptions{KeyFile: publicKeyFile(t, t.TempDir(), signer)})
	assert.Empty(t, report.Problems)
	assertShopSummary(t, report.Manifest.Summary)

	again := verify(t, recordedLog(t).rechain(t).export(t, nil), audit.VerifyOptions{Extends: &report.Manifest})
	assert.Empty(t, again.Problems, "a new export of the same records must extend the old one")
}

func TestChangedLinesAreFound(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func([]string) []string
		kind   audit.Kind
		words  string
	}{
		"edited":    {func(l []string) []string { l[1] = strings.Replace(l[1], "4200", "42", 1); return l }, audit.KindEdited, "record 2: "},
		"removed":   {func(l []string) []string { return slices.Delete(l, 9, 10) }, audit.KindSequence, "record 10: it is missing"},
		"reordered": {func(l []string) []string { l[4], l[20] = l[20], l[4]; return l }, audit.KindSequence, "record 21 stands in its place"},
		"repeated":  {func(l []string) []string { return slices.Insert(l, 5, l[4]) }, audit.KindManifest, "records were added"},
		"cut":       {func(l []string) []string { return l[:len(l)-1] }, audit.KindManifest, "tail was cut"},
		"cut short": {func(l []string) []string { return append(l[:30], l[30][:200]) }, audit.KindUnreadable, "record 31: "},
		"emptied":   {func([]string) []string { return nil }, audit.KindManifest, "the log has 0 records"},
		"spaced":    {func(l []string) []string { l[2] = strings.Replace(l[2], ":", ": ", 1); return l }, audit.KindUnreadable, "reformatted"},
		"in ANSI": {func(l []string) []string {
			return []string{strings.ReplaceAll(strings.Join(l, ""), "ö", "\xf6")}
		}, audit.KindEdited, "another encoding"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := copyOfRecorded(t)
			rewriteLines(t, dir, c.change)
			finds(t, verify(t, dir, audit.VerifyOptions{}), c.kind, c.words)
		})
	}
}

func TestAChangedManifestIsFound(t *testing.T) {
	t.Parallel()
	for words, change := range map[string][2]string{
		"totals":    {`"refunded": 2000`, `"refunded": 0`},
		"counts":    {`"orders": 12`, `"orders": 11`},
		"states":    {`"unknown": 1`, `"unknown": 0`},
		"namespace": {`"sandbox"`, `"live"`},
	} {
		dir := copyOfRecorded(t)
		rewrite(t, filepath.Join(dir, audit.ManifestFile), func(text string) string { return strings.Replace(text, change[0], change[1], 1) })
		report := verify(t, dir, audit.VerifyOptions{KeyFile: publicKeyFile(t, t.TempDir(), signer)})
		finds(t, report, audit.KindManifest, words)
		finds(t, report, audit.KindSignature, "changed after signing")
	}
}

func TestChainsAndLinksOutlastARecomputedManifest(t *testing.T) {
	t.Parallel()
	plain, refund := paymentOf("plain"), idOf("refunded", events.KindRefund, "b", 0)
	for name, c := range map[string]struct {
		change func(*testing.T, forgery) forgery
		kind   audit.Kind
		words  string
	}{
		"a record edited": {func(t *testing.T, f forgery) forgery {
			f[f.indexOf(t, plain, 0)].Actor = "someone else"
			return f
		}, audit.KindChain, "one of the two was changed"},
		"a record removed": {func(t *testing.T, f forgery) forgery {
			at := f.indexOf(t, plain, 0)
			return slices.Delete(f, at, at+1)
		}, audit.KindChain, "where 1 is due"},
		"two records swapped": {func(t *testing.T, f forgery) forgery {
			a, b := f.indexOf(t, plain, 0), f.indexOf(t, plain, 1)
			f[a], f[b] = f[b], f[a]
			return f
		}, audit.KindChain, "out of order"},
		"a refund removed":    {func(_ *testing.T, f forgery) forgery { return f.without(refund) }, audit.KindRule, string(refund) + ": "},
		"a successor removed": {func(_ *testing.T, f forgery) forgery { return f.without(idOf("declined", events.KindPayment, "", 1)) }, audit.KindRule, "is missing (rule 10)"},
		"a refund's payment removed": {func(_ *testing.T, f forgery) forgery { return f.without(paymentOf("refunded")) },
			audit.KindChain, "the rest of its decision is missing"},
		"the tail cut inside a decision": {func(t *testing.T, f forgery) forgery { return f[:f.indexOf(t, refund, 0)+1] },
			audit.KindChain, "the rest of its decision is missing"},
		"a record after a segment's end": {func(_ *testing.T, f forgery) forgery {
			closing := f[0]
			closing.Entity, closing.Events = events.NewEntityID(events.EntitySegment), []events.Event{events.SegmentClosed{Segment: 1}}
			return slices.Insert(f, 1, closing)
		}, audit.KindChain, "follows the end of segment 1"},
		"the first record removed": {func(_ *testing.T, f forgery) forgery { return f[1:] }, audit.KindRule, "must begin with its namespace"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			finds(t, verify(t, c.change(t, recordedLog(t)).export(t, nil), audit.VerifyOptions{}), c.kind, c.words)
		})
	}
}

func TestOnlyASignatureOrAnEarlierManifestShowsAConsistentRewrite(t *testing.T) {
	t.Parallel()
	original, err := audit.ReadManifest(recorded)
	require.NoError(t, err)
	trusted := audit.VerifyOptions{KeyFile: publicKeyFile(t, t.TempDir(), signer)}
	edited := recordedLog(t)
	edited[1].Actor = "someone else"
	for words, log := range map[string]forgery{
		"history was rewritten": edited.rechain(t),
		"and this log only":     recordedLog(t).without(paymentOf("plain")),
		"its tail was cut":      recordedLog(t)[:original.Position-1],
	} {
		unsigned, resigned := log.export(t, nil), log.export(t, stranger)
		report := verify(t, resigned, audit.VerifyOptions{})
		assert.Empty(t, report.Problems)
		assert.Equal(t, audit.SignatureUnchecked, report.Signature)

		finds(t, verify(t, unsigned, audit.VerifyOptions{Extends: &original}), audit.KindExtends, words)
		finds(t, verify(t, unsigned, trusted), audit.KindSignature, "has no manifest.sig")
		finds(t, verify(t, resigned, trusted), audit.KindSignature, "not signed with the given key")
		_, err := audit.Verify(t.Context(), resigned, audit.VerifyOptions{KeyFile: publicKeyFile(t, resigned, stranger)})
		require.ErrorContains(t, err, "cannot vouch for itself")
	}
	original.Namespace = "live"
	finds(t, verify(t, recorded, audit.VerifyOptions{Extends: &original}), audit.KindExtends, `the namespace "live"`)
}

func TestFilesThatPassedThroughWindows(t *testing.T) {
	t.Parallel()
	dir, key := copyOfRecorded(t), publicKeyFile(t, t.TempDir(), signer)
	earlier, err := audit.ReadManifest(recorded)
	require.NoError(t, err)
	files := []string{filepath.Join(dir, audit.LogFile), filepath.Join(dir, audit.SignatureFile), key, filepath.Join(dir, audit.ManifestFile)}
	for _, path := range files {
		rewrite(t, path, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n" })
	}
	report := verify(t, dir, audit.VerifyOptions{KeyFile: key, Extends: &earlier})
	assert.Empty(t, report.Problems)
	assert.Equal(t, audit.SignatureValid, report.Signature)

	for _, path := range files {
		rewrite(t, path, func(text string) string {
			wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text)))
			require.NoError(t, err)
			return string(wide)
		})
		assert.Equal(t, report, verify(t, dir, audit.VerifyOptions{KeyFile: key, Extends: &earlier}), path)
	}
}

func TestVerifyStopsAtARecordOfALaterRelease(t *testing.T) {
	t.Parallel()
	log, dir := recordedLog(t).stored(t), t.TempDir()
	log[1].Data = []byte(strings.Replace(string(log[1].Data), `"type":"payment"`, `"type":"invented"`, 1))
	log[1].Hash = events.Sum(log[1].Data)
	_, err := audit.Export(t.Context(), log, dir, audit.ExportOptions{})
	require.NoError(t, err)
	_, err = audit.Verify(t.Context(), dir, audit.VerifyOptions{})
	require.ErrorIs(t, err, events.ErrNewerFormat)
	assert.ErrorContains(t, err, `record 2 cannot be read: the value "invented"`)
}

func TestARecordCannotClaimOlderRulesAfterTheUpgrade(t *testing.T) {
	t.Parallel()
	log := recordedLog(t)
	assert.EqualValues(t, len(log), verify(t, recorded, audit.VerifyOptions{}).EarlierRules)
	log[0].Revision = events.Revision
	finds(t, verify(t, log.export(t, nil), audit.VerifyOptions{}), audit.KindRule, "already upgraded")
}

func TestADamagedRecordIsExportedAndReported(t *testing.T) {
	t.Parallel()
	log, dir := recordedLog(t).stored(t), t.TempDir()
	log[1] = streams.Stored{Sequence: 2, Data: []byte("\x00\n\xff"), Damage: streams.ErrDamaged}
	log[5] = streams.Stored{Sequence: 6, Damage: streams.ErrDamaged}
	manifest, err := audit.Export(t.Context(), log, dir, audit.ExportOptions{})
	require.NoError(t, err)
	assert.EqualValues(t, 2, manifest.Counts.Damaged)
	lines, err := os.ReadFile(filepath.Join(dir, audit.LogFile))
	require.NoError(t, err)
	assert.Contains(t, string(lines), fmt.Sprintf(`{"sequence":2,"hash":%q,"damaged":"AAr/"}`, events.Sum(log[1].Data)))

	report := verify(t, dir, audit.VerifyOptions{})
	finds(t, report, audit.KindDamaged, "record 2: it was damaged")
	finds(t, report, audit.KindDamaged, "record 6: it was missing")
	assert.False(t, slices.ContainsFunc(report.Problems, func(p audit.Problem) bool { return p.Kind == audit.KindManifest }))
}

func TestAnExportThatFailsLeavesNothingAndReplacesNothing(t *testing.T) {
	t.Parallel()
	log, dir := recordedLog(t).stored(t), t.TempDir()
	log[9] = streams.Stored{Sequence: 10, Data: []byte(`{"format":3}`), Damage: errors.New("unreadable")}
	_, err := audit.Export(t.Context(), log, dir, audit.ExportOptions{})
	require.ErrorIs(t, err, events.ErrNewerFormat)
	_, err = audit.Verify(t.Context(), dir, audit.VerifyOptions{})
	require.ErrorContains(t, err, "is not an export")

	_, err = audit.Export(t.Context(), log[:1], dir, audit.ExportOptions{})
	require.NoError(t, err)
	_, err = audit.Export(t.Context(), log[:2], dir, audit.ExportOptions{})
	require.ErrorContains(t, err, "is not empty")
}

func TestTheWrongSortOfKeyIsNamed(t *testing.T) {
	t.Parallel()
	_, err := audit.ReadSigningKey(publicKeyFile(t, t.TempDir(), signer))
	require.ErrorContains(t, err, `holds a "PUBLIC KEY", not a "PRIVATE KEY"`)
	_, err = audit.ReadSigningKey(filepath.Join(recorded, audit.SignatureFile))
	require.ErrorContains(t, err, "openssl genpkey -algorithm ed25519")
}
