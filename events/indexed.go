package events

import "iter"

// IndexedReferences yields the provider references by which later evidence can find the record's operation:
// a payment's, and that of a technical cancel, whose webhook may name nothing else that the ledger knows.
func (r Record) IndexedReferences() iter.Seq2[AccountName, Reference] {
	return func(yield func(AccountName, Reference) bool) {
		for _, event := range r.Events {
			if learned, ok := event.(ReferenceLearned); ok && learned.Kind == KindPayment && !yield(learned.Account, learned.Reference) {
				return
			}
			// An operation with no watch has ended, and awaits no webhook.
			if reply, ok := event.(AttemptClassified); ok && r.Watch != nil {
				for _, f := range reply.Findings {
					if f.AcceptsTechnicalCancel() && !yield(r.Watch.Account, f.Reference) {
						return
					}
				}
			}
		}
	}
}

// AcceptsTechnicalCancel reports whether the provider took a cancel of a payment whose provider reference was not known.
func (f Finding) AcceptsTechnicalCancel() bool {
	return f.Kind == KindCancel && f.Status == StatusProcessing && f.Payment == "" && f.Reference != ""
}
