package client

import (
	"context"
	"time"
)

// LogStatus says where the log's records are.
type LogStatus struct {
	// Segment is the number of the one that takes new records.
	Segment int `json:"segment"`
	// LiveRecords and LiveBytes measure what JetStream holds, which is what costs memory and time at a restart.
	LiveRecords uint64 `json:"live_records"`
	LiveBytes   uint64 `json:"live_bytes"`
	// Archiving is true if the ledger's settings name an archive.
	Archiving bool `json:"archiving"`
	// Archived is the last record in the archive, and Unarchived counts those after it.
	Archived   uint64 `json:"archived"`
	Unarchived uint64 `json:"unarchived"`
	// Fault, if set, says why archiving fails.
	Fault string `json:"fault,omitempty"`
}

// Archive closes the log's current segment, and returns once that is in the archive.
func (c *Client) Archive(ctx context.Context) (LogStatus, error) {
	// A store that was never archived is one large segment.
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	var status LogStatus
	err := c.Call(ctx, "archive", struct{}{}, &status)
	return status, err
}
