package archive

import (
	"context"
	"errors"

	"github.com/opledger/opledger/events"
)

// file is a name and the digest of what it should hold.
type file struct {
	name   string
	digest events.Hash
}

// filesOf reads a segment's manifest afresh and lists its files, the manifest last.
func (a *Archive) filesOf(ctx context.Context, segment Segment) ([]file, error) {
	m, err := a.readManifest(ctx, segment)
	if err != nil {
		return nil, err
	}
	var files []file
	for _, p := range m.Parts {
		files = append(files, file{p.name(), p.Digest})
	}
	return append(files, file{m.keysName(), m.Keys}, file{segment.name(), segment.Digest}), nil
}

// Verify reads every byte of one segment, and names each file that is missing or does not match its digest.
func (a *Archive) Verify(ctx context.Context, segment Segment) error {
	files, err := a.filesOf(ctx, segment)
	if err != nil {
		return err
	}
	for _, f := range files {
		_, fault := a.get(ctx, f.name, f.digest)
		if errors.Is(fault, ErrUnavailable) {
			return fault
		}
		err = errors.Join(err, fault)
	}
	return err
}

// CopyTo gives other files a verified copy of a segment and all before it. It
// writes only what is missing or damaged there, so it also mends them.
func (a *Archive) CopyTo(ctx context.Context, newest Segment, to Files) error {
	segments, err := a.Segments(ctx, newest)
	if err != nil {
		return err
	}
	target := Open(to, "")
	defer target.Close()
	for _, segment := range segments {
		files, err := a.filesOf(ctx, segment)
		if err != nil {
			return err
		}
		for _, f := range files {
			if err := a.copyFile(ctx, f, target); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Archive) copyFile(ctx context.Context, f file, target *Archive) error {
	if _, err := target.get(ctx, f.name, f.digest); !NotWhole(err) {
		return err
	}
	data, err := a.get(ctx, f.name, f.digest)
	if err == nil {
		err = target.putChecked(ctx, f.name, f.digest, data)
	}
	return err
}
