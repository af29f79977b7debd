package aggregate

import "github.com/opledger/opledger/events"

// StopErased ends the call that is due, since the personal data in it can no longer be
// read. Other bytes may not go under its key (rule 3), and any doubt about it stands.
type StopErased struct {
	Operation events.OperationID
}

func (c StopErased) decide(d *Decision) error {
	op, work, err := d.due(c.Operation, WorkPrepare)
	if err == nil {
		d.freeze(op, work.Call, events.Request{})
	} else if op, work, err = d.due(c.Operation, WorkSend); err != nil {
		return err
	}
	d.emit(op.ID, events.SendingStopped{CallID: work.Call, Reason: events.ReasonDataErased})
	return nil
}
