package events

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStoreIDIsReadAsPeopleCopyIt(t *testing.T) {
	id := NewStoreID()
	text := id.String()
	for _, copied := range []string{text, strings.ToUpper(text), " " + text + "\r\n", strings.ReplaceAll(text, "-", ""), strings.ReplaceAll(text, "-", " "), strings.ReplaceAll(text, "-", "–")} {
		parsed, err := ParseStoreID(copied)
		require.NoError(t, err, copied)
		require.Equal(t, id, parsed)
	}
	none, err := ParseStoreID("None")
	require.NoError(t, err)
	require.Empty(t, none)
}

func TestEveryMistypedDigitOfAStoreIDIsCaught(t *testing.T) {
	text := string(formatStoreID([]byte("twelve bytes")))
	for at, right := range text {
		for _, wrong := range "0123456789abcdef" {
			if wrong != right {
				_, err := ParseStoreID(text[:at] + string(wrong) + text[at+1:])
				require.Error(t, err)
			}
		}
	}
	for _, bad := range []string{"", text[:len(text)-1], "shop-live"} {
		_, err := ParseStoreID(bad)
		require.ErrorContains(t, err, "five groups")
	}
}

func TestStoreWithoutAnIDKeepsItsKeys(t *testing.T) {
	require.Equal(t, Namespace("shop"), Identity{Namespace: "shop"}.Space())
	one, other := Identity{"shop", NewStoreID()}, Identity{"shop", NewStoreID()}
	require.NotEqual(t, one.Space(), other.Space())
}
