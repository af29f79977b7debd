package audit

import (
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Kind is a sort of problem.
type Kind string

// The sorts of problem.
const (
	// KindUnreadable is a line that holds no record, and KindDamaged one that the log itself had lost.
	KindUnreadable Kind = "unreadable"
	KindDamaged    Kind = "damaged"
	// KindEdited is a record that does not match its hash.
	KindEdited Kind = "edited"
	// KindSequence is a line that is missing, repeated or out of place.
	KindSequence Kind = "sequence"
	// KindChain is a record that does not continue its entity's history or its decision.
	KindChain Kind = "chain"
	// KindRule is a history that the rules do not allow.
	KindRule Kind = "rule"
	// KindManifest is a difference between the lines and the manifest.
	KindManifest  Kind = "manifest"
	KindSignature Kind = "signature"
	// KindExtends is a difference between the lines and an earlier manifest.
	KindExtends Kind = "extends"
)

// Problem is a reason not to trust an export.
type Problem struct {
	Kind Kind `json:"kind"`
	// Sequence is the record concerned, which in a sound export is also its line.
	Sequence streams.Sequence `json:"sequence,omitempty"`
	Entity   events.EntityID  `json:"entity,omitempty"`
	// Rule is the number of the rule that is broken.
	Rule    int    `json:"rule,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	text := p.Message
	if p.Rule > 0 {
		text += fmt.Sprintf(" (rule %d)", p.Rule)
	}
	if p.Entity != "" {
		text = fmt.Sprintf("%s: %s", p.Entity, text)
	}
	if p.Sequence > 0 {
		text = fmt.Sprintf("record %d: %s", p.Sequence, text)
	}
	return text
}

// MendKind is a way in which damage was made good.
type MendKind string

// The ways.
const (
	// MendReinstated is a record that is back, byte for byte, from a copy.
	MendReinstated MendKind = "reinstated"
	// MendSalvaged is an operation whose history two operators began anew, and MendReplaced an account's that the ledger did.
	MendSalvaged MendKind = "salvaged"
	MendReplaced MendKind = "replaced"
	// MendWrittenOff is a record that is gone, of a history that has begun anew.
	MendWrittenOff MendKind = "written_off"
	// MendRecovered is a record that went in a loss whose recovery has ended.
	MendRecovered MendKind = "recovered"
)

// Mend is damage that the log records as made good. It is no problem, but an auditor must be told of it.
type Mend struct {
	Kind     MendKind         `json:"kind"`
	Sequence streams.Sequence `json:"sequence"`
	Entity   events.EntityID  `json:"entity,omitempty"`
	Message  string           `json:"message"`
}

func (m Mend) String() string {
	return Problem{Sequence: m.Sequence, Entity: m.Entity, Message: m.Message}.String()
}

// maxListed bounds the mends, and the problems with single records, that a report lists.
const maxListed = 1000

// Report is the result of verifying an export.
type Report struct {
	// Verified means that no problem was found.
	Verified  bool      `json:"verified"`
	Manifest  Manifest  `json:"manifest"`
	Signature Signature `json:"signature"`
	// Extends is the position of the earlier manifest, if the export extends it.
	Extends streams.Sequence `json:"extends,omitempty"`
	// EarlierRules counts the records that an earlier revision of the rules decided.
	// Their structure is checked, but their conclusions are not drawn again.
	EarlierRules int64     `json:"records_under_earlier_rules,omitempty"`
	Problems     []Problem `json:"problems"`
	// Unlisted counts the problems beyond those listed.
	Unlisted      int64  `json:"unlisted_problems,omitempty"`
	Mends         []Mend `json:"mends,omitempty"`
	UnlistedMends int64  `json:"unlisted_mends,omitempty"`
}

func (r *Report) add(problem Problem) {
	if problem.Sequence > 0 && len(r.Problems) >= maxListed {
		r.Unlisted++
		return
	}
	r.Problems = append(r.Problems, problem)
}

func (r *Report) addMend(mend Mend) {
	if len(r.Mends) >= maxListed {
		r.UnlistedMends++
		return
	}
	r.Mends = append(r.Mends, mend)
}

// Err is nil for a verified export, and otherwise gives the first problem.
func (r *Report) Err() error {
	switch count := int64(len(r.Problems)) + r.Unlisted; count {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("the export is not sound: %s", r.Problems[0])
	default:
		return fmt.Errorf("the export has %d problems; the first: %s", count, r.Problems[0])
	}
}
