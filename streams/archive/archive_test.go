package archive_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
)

const account events.AccountName = "main"

// shop writes a log in which order n has the provider reference ref-n.
type shop struct {
	*archive.Archive
	t          *testing.T
	dir, index string
	log        []archive.Message
	tips       map[string]archive.Message
	newest     archive.Segment
}

func newShop(t *testing.T) *shop {
	s := &shop{t: t, dir: filepath.Join(t.TempDir(), "archive"), index: filepath.Join(t.TempDir(), "index"), tips: map[string]archive.Message{}}
	s.reopen()
	return s
}

func (s *shop) reopen() {
	if s.Archive != nil {
		s.Close()
	}
	s.Archive = archive.Open(archive.Directory(s.dir), s.index)
	s.t.Cleanup(s.Close)
}

func entity(order int) events.EntityID {
	return events.NewOperationID("shop", events.OrderID(fmt.Sprint(order)), events.KindPayment, "", 0).Entity()
}

func subject(order int) string {
	return "ledger.events." + entity(order).Shard() + "." + string(entity(order))
}

func reference(order int) events.Reference { return events.Reference(fmt.Sprint("ref-", order)) }

func (s *shop) learn(order int, ref events.Reference) {
	tip, at := s.tips[subject(order)], time.Date(2026, 3, 1, 0, 0, len(s.log), 1e6, time.UTC)
	data, err := events.Encode(events.Record{
		ID: fmt.Sprint(len(s.log)), Entity: entity(order), Version: 1, Previous: events.Sum(tip.Data), Time: at,
		Events: []events.Event{events.ReferenceLearned{Account: account, Kind: events.KindPayment, Reference: ref}},
	})
	require.NoError(s.t, err)
	m := archive.Message{Sequence: uint64(len(s.log) + 1), Subject: subject(order), Time: at.Add(17), Previous: tip.Sequence, Data: data}
	s.log, s.tips[m.Subject] = append(s.log, m), m
}

// roll archives some more orders.
func (s *shop) roll(from, to int) archive.Segment {
	for order := from; order < to; order++ {
		s.learn(order, reference(order))
	}
	var err error
	s.newest, err = s.Write(s.t.Context(), s.newest, uint64(len(s.log)), each(s.log[s.newest.Last:]))
	require.NoError(s.t, err)
	require.NoError(s.t, s.Cover(s.t.Context(), s.newest))
	return s.newest
}

func each(messages []archive.Message) iter.Seq2[archive.Message, error] {
	return func(yield func(archive.Message, error) bool) {
		for _, m := range messages {
			if !yield(m, nil) {
				return
			}
		}
	}
}

func read(ctx context.Context, a *archive.Archive, newest archive.Segment, after, through uint64) (messages []archive.Message, err error) {
	err = a.Read(ctx, newest, after, through, func(page []archive.Message) error {
		messages = append(messages, page...)
		return nil
	})
	return messages, err
}

// has waits for the index, which a lookup does only briefly.
func (s *shop) has(newest archive.Segment, order int) bool {
	var found bool
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		var err error
		_, found, err = s.Last(s.t.Context(), newest, subject(order))
		assert.NoError(c, err)
	}, time.Minute, time.Millisecond)
	return found
}

func filesIn(t *testing.T, pattern ...string) []string {
	names, err := filepath.Glob(filepath.Join(pattern...))
	require.NoError(t, err)
	require.NotEmpty(t, names)
	return names
}

// harms are what can befall a file.
var harms = map[string]func(data []byte) []byte{
	"emptied": func([]byte) []byte { return nil },
	"cut":     func(data []byte) []byte { return data[:len(data)/2] },
	"zeroed":  func(data []byte) []byte { clear(data[len(data)/2:]); return data },
	"flipped": func(data []byte) []byte { data[len(data)*2/3] ^= 1; return data },
	"shifted": func(data []byte) []byte {
		copy(data[len(data)/2:], data[min(len(data)/2+1024, len(data)-9):])
		return data
	},
}

func harm(t *testing.T, name string, change func([]byte) []byte) {
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(name, change(data), 0o600))
}

func TestRecordsComeBackByPositionSubjectAndReference(t *testing.T) {
	t.Parallel()
	s, ctx, random := newShop(t), t.Context(), rand.New(rand.NewPCG(1, 2))
	const orders = 1500
	for _, records := range []int{2500, 1, 40, 700, 3, 300} {
		for range records {
			order := random.IntN(orders)
			s.learn(order, reference(order))
		}
		s.roll(0, 0)
	}
	s.reopen()
	require.NoError(t, s.Cover(ctx, s.newest))
	for range 20 {
		after := random.IntN(len(s.log))
		through := after + 1 + random.IntN(len(s.log)-after)
		got, err := read(ctx, s.Archive, s.newest, uint64(after), uint64(through))
		require.NoError(t, err)
		require.Equal(t, s.log[after:through], got)
	}
	for order := 0; order < orders; order += 15 {
		after := uint64(random.IntN(2) * random.IntN(len(s.log)))
		var want []archive.Message
		for _, m := range s.log[after:] {
			if m.Subject == subject(order) {
				want = append(want, m)
			}
		}
		got, err := s.History(ctx, s.newest, subject(order), after)
		require.NoError(t, err)
		require.Equal(t, want, got)

		tip, exists := s.tips[subject(order)]
		latest, _, err := s.Last(ctx, s.newest, subject(order))
		require.NoError(t, err)
		require.Equal(t, tip, latest)
		owner, found, err := s.Owner(ctx, s.newest, account, reference(order))
		require.NoError(t, err)
		require.Equal(t, exists, found)
		require.Equal(t, exists, owner == entity(order))
	}
	totals, err := s.Totals(ctx, s.newest)
	require.NoError(t, err)
	assert.Equal(t, 6, totals.Segments)
	assert.EqualValues(t, len(s.log), totals.Records)
}

func TestLargeMessagesAndGapsSpanPartsAndFrames(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for i := range uint64(24) {
		s.log = append(s.log, archive.Message{Sequence: 3 + 2*i, Subject: subject(int(i % 2)), Data: []byte(strings.Repeat(fmt.Sprint(i%10), 400<<10))})
	}
	segment, err := s.Write(t.Context(), archive.Segment{}, 100, each(s.log))
	require.NoError(t, err)
	assert.Len(t, filesIn(t, s.dir, "parts", "*", "*"), 2)
	got, err := read(t.Context(), s.Archive, segment, 0, 1000)
	require.NoError(t, err)
	assert.Equal(t, s.log, got)
	require.NoError(t, s.Cover(t.Context(), segment))
	got, err = s.History(t.Context(), segment, subject(1), 0)
	require.NoError(t, err)
	assert.Equal(t, slices.DeleteFunc(s.log, func(m archive.Message) bool { return m.Subject != subject(1) }), got)
}

func TestTheLastRecordOfAReferenceNamesItsOwner(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	const odd = "Größe \"<1>\""
	s.learn(1, "other")
	s.learn(2, odd)
	s.learn(1, odd)
	s.roll(0, 0)
	owner, _, err := s.Owner(t.Context(), s.newest, account, odd)
	require.NoError(t, err)
	assert.Equal(t, entity(1), owner)
	_, found, err := s.Owner(t.Context(), s.newest, "another", odd)
	require.NoError(t, err)
	assert.False(t, found)
}

func TestANewOrderMakesNoRequestEvenAfterARestart(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for i := range 12 {
		s.roll(i*50, i*50+50)
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		tables, _ := filepath.Glob(filepath.Join(s.index, "*.table"))
		assert.LessOrEqual(c, len(tables), 3, "tables are merged")
	}, time.Minute, time.Millisecond)
	s.reopen()
	require.NoError(t, s.Cover(t.Context(), s.newest))
	for order := 600; order < 1600; order++ {
		history, err := s.History(t.Context(), s.newest, subject(order), 0)
		require.NoError(t, err)
		require.Empty(t, history)
		_, found, err := s.Owner(t.Context(), s.newest, account, reference(order))
		require.NoError(t, err)
		require.False(t, found)
	}
	assert.Zero(t, s.Stats().Requests)
	for order := range 600 {
		_, found, err := s.Last(t.Context(), s.newest, subject(order))
		require.NoError(t, err)
		require.True(t, found)
	}
}

func TestALostOrDamagedIndexRebuildsItselfAndHidesNoOrder(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.roll(0, 150)
	for name, change := range harms {
		s.reopen()
		harm(t, filesIn(t, s.index, "*.table")[0], change)
		for order := range 150 {
			require.True(t, s.has(s.newest, order), name)
		}
		assert.EqualValues(t, 1, s.Stats().IndexRepairs, name)
	}
	require.NoError(t, os.RemoveAll(s.index))
	s.roll(150, 160)
	assert.True(t, s.has(s.newest, 7))
	assert.False(t, s.has(s.newest, 160))
}

func TestAMissingOrDamagedFileIsAnErrorAndACopyMendsIt(t *testing.T) {
	t.Parallel()
	s, ctx, backup := newShop(t), t.Context(), archive.Directory(t.TempDir())
	s.roll(0, 100)
	require.NoError(t, s.CopyTo(ctx, s.newest, backup))
	copied := archive.Open(backup, "")
	defer copied.Close()
	refused := func(want error) {
		require.NoError(t, os.RemoveAll(s.index))
		s.reopen()
		require.ErrorIs(t, s.Verify(ctx, s.newest), want)
		if err := s.Cover(ctx, s.newest); err != nil {
			require.ErrorIs(t, err, want)
		}
		_, err := s.History(ctx, s.newest, subject(7), 0)
		require.Error(t, err)
		_, _, err = s.Owner(ctx, s.newest, account, reference(7))
		require.Error(t, err)
		require.NoError(t, copied.CopyTo(ctx, s.newest, archive.Directory(s.dir)))
		require.True(t, s.has(s.newest, 7))
	}
	for _, name := range append(filesIn(t, s.dir, "*", "*", "*"), filesIn(t, s.dir, "segments", "*")...) {
		require.NoError(t, os.Remove(name))
		refused(archive.ErrMissing)
		for _, change := range harms {
			harm(t, name, change)
			refused(archive.ErrDamaged)
		}
	}
}

func TestTheIndexAnswersForTheHistoryThatIsAskedAbout(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	first := s.roll(0, 10)
	lost := s.roll(10, 20)
	assert.False(t, s.has(first, 15))

	// A restore gives the same sequences to other orders.
	s.log, s.newest = s.log[:10], first
	restored := s.roll(100, 110)
	assert.True(t, s.has(restored, 5))
	assert.True(t, s.has(restored, 105))
	assert.False(t, s.has(restored, 15))
	assert.True(t, s.has(lost, 15))

	listed, err := s.List(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, []archive.Segment{first, lost, restored}, listed)
	chain, err := s.Segments(t.Context(), restored)
	require.NoError(t, err)
	assert.Equal(t, []archive.Segment{first, restored}, chain)
}

// faulty is a directory that can spoil what it is given, or hang.
type faulty struct {
	archive.Directory
	spoil int
	hang  chan struct{}
}

func (f *faulty) Put(ctx context.Context, name string, data []byte) error {
	if f.spoil--; f.spoil == 0 {
		data = data[1:]
	}
	return f.Directory.Put(ctx, name, data)
}

func (f *faulty) Get(ctx context.Context, name string) ([]byte, error) {
	if f.hang != nil {
		<-f.hang
	}
	return f.Directory.Get(ctx, name)
}

func TestAWriteSucceedsOnlyIfEveryFileReadsBack(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	want := s.roll(0, 10)
	for spoil := 1; spoil <= 3; spoil++ {
		a := archive.Open(&faulty{Directory: archive.Directory(t.TempDir()), spoil: spoil}, "")
		_, err := a.Write(t.Context(), archive.Segment{}, 10, each(s.log))
		require.ErrorIs(t, err, archive.ErrDamaged)
		got, err := a.Write(t.Context(), archive.Segment{}, 10, each(s.log))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}

	elsewhere := archive.Open(archive.Directory(t.TempDir()), "")
	_, err := elsewhere.Write(t.Context(), want, 11, each(nil))
	require.ErrorIs(t, err, archive.ErrMissing, "a segment goes only where its predecessor is")
	_, err = elsewhere.Write(t.Context(), archive.Segment{}, 10, each([]archive.Message{s.log[1], s.log[0]}))
	require.ErrorContains(t, err, "cannot follow")
}

func TestFilesThatHangAreAnErrorAndNoAbsence(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.roll(0, 10)
	synctest.Test(t, func(t *testing.T) {
		files := &faulty{Directory: archive.Directory(s.dir), hang: make(chan struct{})}
		indexed, unindexed := archive.Open(files, s.index), archive.Open(files, "")
		defer indexed.Close()
		defer unindexed.Close()
		defer close(files.hang)

		_, err := indexed.History(t.Context(), s.newest, subject(1), 0)
		require.ErrorIs(t, err, archive.ErrUnavailable)
		_, err = indexed.History(t.Context(), s.newest, subject(10), 0)
		require.NoError(t, err, "a new order needs no file")
		_, err = unindexed.History(t.Context(), s.newest, subject(10), 0)
		require.ErrorIs(t, err, archive.ErrBehind)
		require.ErrorIs(t, unindexed.Cover(t.Context(), s.newest), archive.ErrUnavailable)
	})
}
