package events

// EntitySegment is the kind of entity that records a step in the life of one of the log's segments.
const EntitySegment EntityKind = "segment"

// SegmentOpened is the first record of every segment but the first.
type SegmentOpened struct {
	Segment int `json:"segment"`
}

func (SegmentOpened) eventType() Type { return "segment.opened" }

var _ = register[SegmentOpened]()

// SegmentClosed is a segment's last record.
type SegmentClosed struct {
	Segment int `json:"segment"`
	// Earlier is the archive of all the segments before this one.
	Earlier SegmentArchived `json:"earlier,omitzero"`
}

func (SegmentClosed) eventType() Type { return "segment.closed" }

var _ = register[SegmentClosed]()

// SegmentArchived says that a closed segment was copied to the archive, and read back whole.
type SegmentArchived struct {
	Segment int    `json:"segment"`
	First   uint64 `json:"first"`
	Last    uint64 `json:"last"`
	// Digest covers the segment's files, and the digest of the segment before it.
	Digest Hash `json:"digest"`
	// Quarantined are the histories of which the archive, up to here, lacks a record.
	Quarantined []EntityID `json:"quarantined,omitempty"`
}

func (SegmentArchived) eventType() Type { return "segment.archived" }

var _ = register[SegmentArchived]()
