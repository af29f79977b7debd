package streams

import (
	"cmp"
	"strconv"
	"strings"
)

// Feed is a stream of notices derived from the log. Its value is the stream's name.
type Feed string

// Feeds lists every feed.
func Feeds() []Feed {
	var feeds []Feed
	for _, stream := range layout {
		if stream.role == roleFeed {
			feeds = append(feeds, Feed(stream.name))
		}
	}
	return feeds
}

// FeedNamed returns the feed that users call by a name, such as "outcomes".
func FeedNamed(name string) (Feed, bool) {
	for _, feed := range Feeds() {
		if feed.Name() == name {
			return feed, true
		}
	}
	return "", false
}

// Name returns what users call the feed: the second token of its subjects.
func (f Feed) Name() string {
	return strings.TrimSuffix(strings.TrimPrefix(f.prefix(), "ledger."), ".")
}

// prefix returns how the feed's subjects begin, or nothing if there is no such feed.
func (f Feed) prefix() string {
	if stream := streamNamed(string(f)); stream.role == roleFeed {
		return stream.prefix
	}
	return ""
}

// Notice is a message for a feed. Every ledger must derive the same notices
// from the log, with Source and Index rising strictly within a feed.
type Notice struct {
	// Source is the record that the notice tells of, and Index tells apart that record's notices.
	Source  Sequence
	Index   int
	Subject string
	Data    []byte
}

// position is a notice's place in its feed.
type position struct {
	Source Sequence `json:"source"`
	Index  int      `json:"index"`
}

func (n Notice) position() position { return position{n.Source, n.Index} }

func (p position) after(other position) bool {
	return cmp.Or(cmp.Compare(p.Source, other.Source), cmp.Compare(p.Index, other.Index)) > 0
}

func (p position) String() string { return decimal(p.Source) + "." + strconv.Itoa(p.Index) }

// parsePosition returns zero for what is no position.
func parsePosition(text string) position {
	first, second, _ := strings.Cut(text, ".")
	source, err := strconv.ParseUint(first, 10, 64)
	index, badIndex := strconv.Atoi(second)
	if err != nil || badIndex != nil {
		return position{}
	}
	return position{Sequence(source), index}
}
