package archive

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/opledger/opledger/events"
)

const (
	// format numbers the layout of an archive's files.
	format = 1

	folderSegments = "segments"
)

// manifest lists a segment's files.
type manifest struct {
	Format   int     `json:"format"`
	First    uint64  `json:"first"`
	Last     uint64  `json:"last"`
	Previous Segment `json:"previous,omitzero"`
	// Totals includes the earlier segments.
	Totals Totals      `json:"totals"`
	Keys   events.Hash `json:"keys"`
	Parts  []part      `json:"parts"`
}

// Totals is the size of an archive.
type Totals struct {
	Segments int    `json:"segments"`
	Records  uint64 `json:"records"`
	// Bytes leaves out the manifests, which add about a thousandth.
	Bytes int64 `json:"bytes"`
}

func (s Segment) name() string {
	return fmt.Sprintf("%s/%015d-%015d-%s.json", folderSegments, s.First, s.Last, s.Digest)
}

// fileName spreads files over folders, so that none grows too large to list.
func fileName(folder string, digest events.Hash) string {
	return fmt.Sprintf("%s/%.2s/%s", folder, digest, digest)
}

func (m *manifest) keysName() string { return fileName("keys", m.Keys) }

func (a *Archive) readManifest(ctx context.Context, segment Segment) (*manifest, error) {
	data, err := a.get(ctx, segment.name(), segment.Digest)
	if err != nil {
		return nil, err
	}
	var m manifest
	err = json.Unmarshal(data, &m)
	if m.Format > format {
		return nil, fmt.Errorf("%w: %s: %w", ErrUnavailable, segment.name(), events.ErrNewerFormat)
	}
	if err != nil || m.First != segment.First || m.Last != segment.Last || m.Previous.Last+1 != m.First {
		return nil, a.damaged(segment.name())
	}
	a.before.Store(segment, m.Previous)
	return &m, nil
}

func (a *Archive) manifest(ctx context.Context, segment Segment) (*manifest, error) {
	if m, cached := a.manifests.Get(segment.Digest); cached {
		return m, nil
	}
	m, err := a.readManifest(ctx, segment)
	if err == nil {
		a.manifests.Add(segment.Digest, m)
	}
	return m, err
}

// Totals returns the size of the archive that ends with a segment.
func (a *Archive) Totals(ctx context.Context, newest Segment) (Totals, error) {
	if newest == (Segment{}) {
		return Totals{}, nil
	}
	m, err := a.manifest(ctx, newest)
	if err != nil {
		return Totals{}, err
	}
	return m.Totals, nil
}

// Segments returns a segment and all before it, oldest first.
func (a *Archive) Segments(ctx context.Context, newest Segment) ([]Segment, error) {
	return a.segmentsAfter(ctx, newest, 0)
}

// segmentsAfter leaves out the segments that end at or before a sequence.
func (a *Archive) segmentsAfter(ctx context.Context, newest Segment, after uint64) ([]Segment, error) {
	var segments []Segment
	for at := newest; at.Last > after; {
		segments = append(segments, at)
		known, _ := a.before.Load(at)
		previous, ok := known.(Segment)
		if !ok {
			m, err := a.manifest(ctx, at)
			if err != nil {
				return nil, err
			}
			previous = m.Previous
		}
		at = previous
	}
	slices.Reverse(segments)
	return segments, nil
}

// List returns every segment whose manifest is among the files, in the order of their ends.
// That includes those of a history which a restore has left behind.
func (a *Archive) List(ctx context.Context) ([]Segment, error) {
	names, err := request(ctx, a, folderSegments, transferTimeout, func(ctx context.Context) ([]string, error) {
		return a.files.List(ctx, folderSegments)
	})
	var segments []Segment
	for _, name := range names {
		var s Segment
		if _, err := fmt.Sscanf(strings.TrimSuffix(name, ".json"), folderSegments+"/%d-%d-%s", &s.First, &s.Last, &s.Digest); err == nil && s.name() == name {
			segments = append(segments, s)
		}
	}
	slices.SortFunc(segments, func(a, b Segment) int { return cmp.Or(cmp.Compare(a.Last, b.Last), cmp.Compare(a.Digest, b.Digest)) })
	return segments, err
}
