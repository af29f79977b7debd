package streams

import (
	"encoding/json"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/events"
)

// maxHeaderSlack bounds the bytes of a header block that parsing may drop. An
// honest line loses two, and the line that the server adds is longer than this.
const maxHeaderSlack = 100

// importedReply begins the reply subject of a request from another account.
const importedReply = "_R_."

// Caller returns the user for whom the server vouches. It does so for
// requests from another account, as all are under nats.conf. Within one account the header is
// whatever the sender wrote, but no sender may give the reply subject that an import gives.
//
// The server adds its line at the end of the header block, and nats.go stops
// reading at the first blank line. A sender could hide the true line behind one
// and put a false one before it, so the parsed headers must account for the block's size.
func Caller(msg *nats.Msg) (events.Actor, bool) {
	slack := msg.Size() - len(msg.Subject) - len(msg.Reply) - len(msg.Data) - len("NATS/1.0\n\n")
	for name, values := range msg.Header {
		// nats.go makes these two from the block's first line, which is shorter than they are.
		if name == "Status" || name == "Description" {
			continue
		}
		for _, value := range values {
			slack -= len(name) + len(":") + len(value) + len("\n")
		}
	}
	if slack > maxHeaderSlack || !strings.HasPrefix(msg.Reply, importedReply) {
		return "", false
	}
	return vouchedUser(msg.Header)
}

func vouchedUser(header nats.Header) (events.Actor, bool) {
	values := header["Nats-Request-Info"]
	var info struct {
		User string `json:"user"`
	}
	if len(values) != 1 || json.Unmarshal([]byte(values[0]), &info) != nil {
		return "", false
	}
	return events.Actor(info.User), info.User != ""
}

// IsInbox reports whether a reply subject is a client's inbox, or the server's
// stand-in for one in another account. A reply to any other could land in a stream.
func IsInbox(subject string) bool {
	return strings.HasPrefix(subject, nats.InboxPrefix) || strings.HasPrefix(subject, importedReply)
}
