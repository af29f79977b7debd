package present

import (
	"fmt"
	"time"

	"github.com/opledger/opledger/events"
)

// Dispute tells a dispute in words.
func Dispute(d events.Dispute) string {
	text := fmt.Sprintf("%s is %s", d.ID, d.Status)
	if d.Amount > 0 {
		text += ", for " + d.String()
	}
	if undecided := d.Status == events.DisputeOpen || d.Status == events.DisputeInquiry; undecided && !d.Deadline.IsZero() {
		text += ", to be answered by " + d.Deadline.Format(time.RFC3339)
	}
	return text + inBrackets(string(d.Reason))
}
