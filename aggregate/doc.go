// Package aggregate holds the ledger's rules as pure functions: it does no
// I/O and reads no clock. docs/guarantees.md numbers the rules.
//
// The unit of consistency is the [Order]. [Order.Evolve] folds records into
// it, [Decision.Decide] turns a [Command] into events, and [Operation.Next]
// says what the ledger should do by itself, and when.
//
// Package calls has the machine of calls, attempts and keys. What differs between
// the types of operation is in kind.go and the kind_<type>.go files.
//
// No command sets a state. Commands record what was asked, sent and heard;
// after each one the states are concluded afresh from the set of all findings,
// which is why the order in which news arrives cannot matter.
package aggregate
