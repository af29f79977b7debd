package console

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/reconcile"
)

// words turns a code such as requires_action into words.
func words[T ~string](code T) string { return strings.ReplaceAll(string(code), "_", " ") }

func label[T ~string](code T) string { return capitalized(words(code)) }

var (
	isoTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
	longID  = regexp.MustCompile(`\b(op_[0-9a-f]{2}_[0-9a-f]{8})[0-9a-f]{24}\b`)
	// code is words joined by underscores. A provider's id has a digit or a capital, and a rule has a dot.
	code = regexp.MustCompile(`(^|[\s(])[a-z]+(_[a-z]+)+($|[\s,;:)]|\.$|\.\s)`)
)

// plain rewrites a message of the ledger's, which is meant for programmers, without its codes and ISO times.
func plain(message string) string {
	message = isoTime.ReplaceAllStringFunc(message, func(stamp string) string {
		at, err := time.Parse(time.RFC3339, stamp)
		if err != nil {
			return stamp
		}
		return utc(at)
	})
	return code.ReplaceAllStringFunc(longID.ReplaceAllString(message, "$1…"), words)
}

var reasons = map[events.Reason]string{
	events.ReasonBudgetSpent:       "the retries got no definitive reply",
	events.ReasonKeyExpired:        "its key is too old to be sent again safely",
	events.ReasonStoredError:       "the provider answers its key with a stored error",
	events.ReasonNeverRan:          "the provider shows that it never ran",
	events.ReasonCancelRequested:   "the shop asked for that",
	events.ReasonAbandoned:         "the shopper gave up",
	events.ReasonExpired:           "its hold expired",
	events.ReasonCheckoutCompleted: "the shopper had completed the checkout",
	events.ReasonLinkLost:          "the link to its checkout never arrived",
	events.ReasonSuperseding:       "another payment took its place",
	events.ReasonResolved:          "by a person's verdict",
	events.ReasonWithdrawn:         "it was adopted by mistake",
	events.ReasonDisputed:          "the customer disputed it",
	events.ReasonUnderReview:       "the provider is reviewing it for fraud",
	events.ReasonMayHaveBeenSent:   "the log has lost records, and it may have been sent then",
	events.ReasonAccountDown:       "its account is down",
	events.ReasonDeadlinePassed:    "it could not be sent in time",
	events.ReasonDeclined:          "it was declined",
	events.ReasonOrderAlreadyPaid:  "the order was already paid",
}

func reasonWords(reason events.Reason) string { return cmp.Or(reasons[reason], words(reason)) }

// verdictWords completes "it ...".
func verdictWords[T ~string](verdict T) string {
	if events.Verdict(verdict) == events.VerdictCharged {
		return "took effect"
	}
	return "did not take effect, and never will"
}

var breakWords = map[reconcile.BreakKind]string{
	reconcile.BreakOursOnly:          "Only in the ledger",
	reconcile.BreakTheirsOnly:        "Only at the provider",
	reconcile.BreakDuplicateMoneyOut: "Sent twice",
	reconcile.BreakAmount:            "Amount differs",
	reconcile.BreakCurrency:          "Currency differs",
	reconcile.BreakState:             "State differs",
	reconcile.BreakPayout:            "Payout remainder",
	reconcile.BreakUnrecognized:      "Line not understood",
}

func breakLabel(kind reconcile.BreakKind) string { return cmp.Or(breakWords[kind], label(kind)) }

var discrepancyWords = map[events.DiscrepancyKind]string{
	events.DiscrepancyOutside:       "Made outside the ledger",
	events.DiscrepancyContradiction: "Contradicts a verdict",
	events.DiscrepancyUnrecognized:  "Evidence not understood",
	events.DiscrepancyUnpaid:        "Fulfilled, but unpaid",
}

func discrepancyLabel(kind events.DiscrepancyKind) string {
	return cmp.Or(discrepancyWords[kind], label(kind))
}

// webhookOutcome says what an unmatched webhook tells, as in "Payment declined".
func webhookOutcome(w projections.UnmatchedWebhook) string {
	switch {
	case w.Report != "":
		return "Report not imported"
	case w.Kind == "":
		return "No outcome"
	case w.Status == events.StatusFailed && w.Kind == events.KindPayment:
		return "Payment declined"
	case w.Status == events.StatusProcessing && w.Kind == events.KindDispute:
		return "Dispute announced"
	case w.Status == events.StatusSucceeded && w.Kind == events.KindDispute:
		return "Dispute took the money"
	}
	return label(w.Kind) + " " + words(w.Status)
}

// webhookTone marks the webhooks that tell of money that moved.
func webhookTone(w projections.UnmatchedWebhook) string {
	if w.Report != "" || w.Status == events.StatusSucceeded || w.Status == events.StatusAuthorized {
		return "warn"
	}
	return ""
}

// webhookCause says why it matches no operation. failures has the reason for each report that could not be imported.
func webhookCause(w projections.UnmatchedWebhook, failures map[string]string) string {
	switch {
	case w.Report != "":
		return "The provider announced " + w.Report + ". " + capitalized(cmp.Or(failures[w.Report], "it has not been downloaded yet")) + "."
	case w.Named != "":
		return "It names an operation that this ledger does not have: another ledger's, or one that was lost."
	case w.Other != "":
		return "No operation of this ledger made this payment. The provider also knows it as " + string(w.Other) + "."
	default:
		return "No operation of this ledger made this payment."
	}
}
