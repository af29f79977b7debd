package ledger

// DropCache frees the memory of the orders that were last read. It costs only the time to read them again.
func (l *Ledger) DropCache() { l.orders.Purge() }
