package console

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// rights say which forms to offer a person. NATS enforces them, not the console.
type rights struct {
	Refresh, Resend, Resolve, Explain bool
	// Override takes two people, who cannot be told apart without a login.
	Override bool
}

// Any reports whether the person can do anything to an operation.
func (r rights) Any() bool { return r.Refresh || r.Resend || r.Resolve }

var rightsWithoutLogin = rights{Refresh: true, Resend: true, Resolve: true, Explain: true}

// rightsOf asks NATS what a user may publish. Where it will not tell, every form is offered.
func rightsOf(ctx context.Context, conn *nats.Conn) rights {
	const patience = 2 * time.Second
	var user struct {
		Data struct {
			Permissions struct {
				Publish struct{ Allow, Deny []string }
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if reply, err := conn.RequestWithContext(ctx, "$SYS.REQ.USER.INFO", nil); err == nil {
		_ = json.Unmarshal(reply.Data, &user) // An answer that cannot be read tells nothing.
	}
	publish := user.Data.Permissions.Publish
	may := func(verb string) bool {
		covers := func(pattern string) bool { return subjectMatches(pattern, "ledger.api."+verb) }
		return (len(publish.Allow) == 0 || slices.ContainsFunc(publish.Allow, covers)) && !slices.ContainsFunc(publish.Deny, covers)
	}
	return rights{Refresh: may("refresh"), Resend: may("resend"), Resolve: may("resolve"), Explain: may("explain"), Override: may("resolve")}
}

func subjectMatches(pattern, subject string) bool {
	wanted, tokens := strings.Split(pattern, "."), strings.Split(subject, ".")
	for i, want := range wanted {
		if i == len(tokens) || want != tokens[i] && want != "*" {
			return i < len(tokens) && want == ">"
		}
	}
	return len(wanted) == len(tokens)
}
