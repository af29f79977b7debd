package audit_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/streams"
)

// These are exports that a real ledger wrote under nats.conf; see TestARealLogVerifies.
const (
	recorded = "testdata/format1"
	// recordedNow is of the current revision of the rules, so its conclusions are drawn again.
	recordedNow = "testdata/format2"
)

var (
	signer   = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	stranger = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))
)

func publicKeyFile(t *testing.T, dir string, key ed25519.PrivateKey) string {
	t.Helper()
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	require.NoError(t, err)
	path := filepath.Join(dir, "public.pem")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), 0o600))
	return path
}

func copyOfRecorded(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(recorded)))
	return dir
}

func rewrite(t *testing.T, path string, change func(string) string) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	changed := change(string(text))
	require.NotEqual(t, string(text), changed, "the change found nothing to change")
	require.NoError(t, os.WriteFile(path, []byte(changed), 0o600))
}

func rewriteLines(t *testing.T, dir string, change func([]string) []string) {
	t.Helper()
	rewrite(t, filepath.Join(dir, audit.LogFile), func(text string) string {
		return strings.Join(change(slices.Collect(strings.Lines(text))), "")
	})
}

func verify(t testing.TB, dir string, options audit.VerifyOptions) audit.Report {
	t.Helper()
	report, err := audit.Verify(t.Context(), dir, options)
	require.NoError(t, err)
	require.Equal(t, report.Verified, report.Err() == nil)
	return report
}

// finds requires a problem of a kind whose text has some words, and returns it.
func finds(t *testing.T, report audit.Report, kind audit.Kind, words string) audit.Problem {
	t.Helper()
	require.False(t, report.Verified)
	i := slices.IndexFunc(report.Problems, func(p audit.Problem) bool { return p.Kind == kind && strings.Contains(p.String(), words) })
	require.GreaterOrEqual(t, i, 0, "no %s problem says %q: %v", kind, words, report.Problems)
	return report.Problems[i]
}

// forgery is a log in the hands of someone who knows the format.
type forgery []events.Record

func recordedLog(t *testing.T) forgery { return readLog(t, recorded) }

func readLog(t *testing.T, dir string) forgery {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, audit.LogFile))
	require.NoError(t, err)
	var log forgery
	for line := range bytes.Lines(text) {
		var parsed struct{ Record json.RawMessage }
		require.NoError(t, json.Unmarshal(line, &parsed))
		record, err := events.Decode(parsed.Record)
		require.NoError(t, err)
		log = append(log, record)
	}
	return log
}

// rechain makes every version, hash and link agree with the records as they now are.
func (f forgery) rechain(t *testing.T) forgery {
	t.Helper()
	tips := map[events.EntityID]streams.Tip{}
	for i, record := range f {
		for j, event := range record.Events {
			if link, ok := event.(events.OperationLinked); ok && tips[link.Operation.Entity()].Version > 0 {
				link.Version = tips[link.Operation.Entity()].Version
				record.Events[j] = link
			}
		}
		f[i].Version, f[i].Previous = tips[record.Entity].Version+1, tips[record.Entity].Hash
		tips[record.Entity] = streams.Tip{Hash: events.Sum(encode(t, f[i])), Version: f[i].LastVersion()}
	}
	return f
}

// encode writes a record as the release that decided it would have.
func encode(t *testing.T, record events.Record) []byte {
	t.Helper()
	data, err := events.Encode(record)
	require.NoError(t, err)
	if record.Revision > 1 {
		return data
	}
	var escaped bytes.Buffer
	json.HTMLEscape(&escaped, bytes.Replace(data, []byte(`{"format":2,"revision":1,`), []byte(`{"format":1,`), 1))
	return escaped.Bytes()
}

func (f forgery) stored(t *testing.T) memoryLog {
	t.Helper()
	log := make(memoryLog, len(f))
	for i, record := range f {
		data := encode(t, record)
		log[i] = streams.Stored{Sequence: streams.Sequence(i + 1), Record: record, Data: data, Hash: events.Sum(data)}
	}
	return log
}

// export renumbers the lines and recomputes the manifest.
func (f forgery) export(t *testing.T, key ed25519.PrivateKey) string {
	t.Helper()
	dir := t.TempDir()
	_, err := audit.Export(t.Context(), f.stored(t), dir, audit.ExportOptions{Key: key})
	require.NoError(t, err)
	return dir
}

func (f forgery) without(entities ...events.OperationID) forgery {
	return slices.DeleteFunc(f, func(r events.Record) bool { return slices.Contains(entities, events.OperationID(r.Entity)) })
}

// idOf finds the operation of an intent, at a place in its supersede chain.
func (f forgery) idOf(order events.OrderID, kind events.Kind, reference string, generation int) events.OperationID {
	i := slices.IndexFunc(f, func(record events.Record) bool {
		r, ok := record.Events[0].(events.OperationRequested)
		return ok && r.OrderID == order && r.Type == kind && r.Reference == reference && r.Generation == generation
	})
	return events.OperationID(f[i].Entity)
}

// indexOf finds an operation's nth record, counted from zero.
func (f forgery) indexOf(t *testing.T, id events.OperationID, nth int) int {
	t.Helper()
	for i, record := range f {
		if record.Entity == id.Entity() {
			if nth--; nth < 0 {
				return i
			}
		}
	}
	require.FailNow(t, "no such record")
	return 0
}

type memoryLog []streams.Stored

func (m memoryLog) Last(context.Context) (streams.Sequence, error) {
	return streams.Sequence(len(m)), nil
}

func (m memoryLog) Read(_ context.Context, after, through streams.Sequence, visit func([]streams.Stored) error) error {
	return visit(m[after:through])
}

func idOf(order events.OrderID, kind events.Kind, reference string, generation int) events.OperationID {
	return events.NewOperationID("sandbox", order, kind, reference, generation)
}

func paymentOf(order events.OrderID) events.OperationID {
	return idOf(order, events.KindPayment, "", 0)
}
