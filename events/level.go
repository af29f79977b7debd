package events

// FormatLevel returns the level that an event gives its store, or zero if it gives none.
func FormatLevel(event Event) int {
	if initialized, ok := event.(LedgerInitialized); ok {
		return max(initialized.Format, 1)
	}
	raised, _ := event.(FormatRaised)
	return raised.Format
}
