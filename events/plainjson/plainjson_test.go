package plainjson_test

import (
	"encoding/json"
	"errors"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events/plainjson"
)

type money struct {
	Amount   int64  `json:"amount,omitempty"`
	Currency string `json:"currency"`
}

type state string

type payment struct {
	money
	State    state     `json:"state,omitempty"`
	Paid     bool      `json:"paid,omitempty"`
	At       time.Time `json:"at,omitzero"`
	Fee      money     `json:"fee,omitzero"`
	Refunds  []payment `json:"refunds,omitempty"`
	Previous *payment  `json:"previous,omitempty"`
	Detail   any       `json:"detail"`
	Secret   string    `json:"-"`
	Untagged uint64
}

type shouting string

func (s *shouting) MarshalJSON() ([]byte, error) { return json.Marshal(string(*s) + "!") }

type negative int

func (n negative) IsZero() bool { return n < 0 }

var errLibrary = errors.New("the library was asked")

func withoutLibrary() *plainjson.Writer {
	return &plainjson.Writer{Library: func(any) ([]byte, error) { return nil, errLibrary }}
}

func assertAsLibrary(t *testing.T, write func(any) ([]byte, error), value any) {
	t.Helper()
	want, wantErr := json.Marshal(value)
	got, err := write(value)
	assert.Equal(t, wantErr, err)
	assert.Equal(t, string(want), string(got))
}

func TestPlainValuesNeedNoLibrary(t *testing.T) {
	at := time.Date(2026, 3, 1, 12, 0, 0, 1200, time.FixedZone("", 3600))
	for _, value := range []any{
		nil, payment{}, (*payment)(nil), []int{}, struct{}{}, "it's café 支払い",
		&payment{
			money: money{-5, "EUR"}, State: "paid", Paid: true, At: at, Fee: money{Amount: 1}, Refunds: []payment{{}, {Paid: true}},
			Previous: &payment{At: time.Time{}.In(at.Location())}, Detail: money{}, Secret: "s", Untagged: 1 << 63,
		},
	} {
		assertAsLibrary(t, withoutLibrary().Marshal, value)
	}
}

func TestAnythingElseIsWrittenByTheLibrary(t *testing.T) {
	type shadowed struct {
		money
		Own string `json:"currency"`
	}
	type quoted struct {
		N int `json:"n,string"`
	}
	type ownZero struct {
		N negative `json:"n,omitzero"`
	}
	for _, value := range []any{
		[]int(nil), []byte("ab"), map[string]int{"a": 1}, 1.5, json.Number("1"), json.RawMessage(`{ }`), netip.IPv6Loopback(),
		time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC), shouting("a"), new(shouting("a")), []shouting{"a"},
		shadowed{money{1, "a"}, "b"}, quoted{1}, ownZero{-1}, ownZero{}, struct{ *money }{&money{}}, make(chan int),
	} {
		assertAsLibrary(t, plainjson.Marshal, value)
		assertAsLibrary(t, plainjson.Marshal, payment{Detail: value})
	}
}

func TestAnUnlistedValueIsLeftToTheLibrary(t *testing.T) {
	w := withoutLibrary()
	w.Values = func(of reflect.Type) []string {
		return map[reflect.Type][]string{reflect.TypeFor[state](): {"paid"}}[of]
	}
	_, err := w.Marshal(payment{money: money{Currency: "EUR"}, State: "paid"})
	require.NoError(t, err)
	_, err = w.Marshal(payment{State: "mislaid"})
	require.ErrorIs(t, err, errLibrary)
}

func FuzzText(f *testing.F) {
	for c := range 256 {
		f.Add(string([]byte{'a', byte(c)}))
	}
	for _, text := range []string{"é\"", "é\u2028", "\u2029", "\uFFFD", "é\xc3", "\xed\xa0\x80", "😀"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { assertAsLibrary(t, plainjson.Marshal, money{Currency: text}) })
}
