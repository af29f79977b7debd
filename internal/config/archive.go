package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
	"github.com/opledger/opledger/streams/archive/s3"
)

// Archive says where the log's closed segments go. Without a URL, nothing is archived.
type Archive struct {
	URL string `toml:"url"`
	// IndexDir holds the index, which is derived. It is within nats.data_dir unless it is given.
	IndexDir string `toml:"index_dir"`
	// SegmentRecords is the size at which a segment is closed.
	SegmentRecords int `toml:"segment_records"`

	Endpoint  string `toml:"endpoint"`
	Region    string `toml:"region"`
	AccessKey string `toml:"access_key"`
	SecretKey string `toml:"secret_key"`
}

const (
	defaultSegmentRecords = 100_000
	leastSegmentRecords   = 10
)

var errArchiveURL = errors.New(`archive.url: give a directory, as in "file:///var/lib/opledger/archive", or a bucket, as in "s3://bucket/folder"`)

// RollAt returns the number of records at which a segment is closed.
func (a Archive) RollAt() uint64 { return uint64(cmp.Or(a.SegmentRecords, defaultSegmentRecords)) }

// OpenArchive returns the settings' archive, or nil if they have none. It does no I/O.
func (c *Config) OpenArchive() (*archive.Archive, error) {
	if err := c.Need("archive.", "nats.data_dir"); err != nil {
		return nil, err
	}
	a := c.Archive
	switch {
	case a == Archive{}:
		return nil, nil
	case a.SegmentRecords != 0 && a.SegmentRecords < leastSegmentRecords:
		return nil, fmt.Errorf("archive.segment_records: it must be at least %d", leastSegmentRecords)
	}
	files, err := a.files()
	if err != nil {
		return nil, err
	}
	return archive.Open(files, cmp.Or(a.IndexDir, filepath.Join(c.NATS.DataDir, "archive-index"))), nil
}

func (a Archive) files() (archive.Files, error) {
	place, err := url.Parse(a.URL)
	switch {
	case err != nil || place.User != nil || place.RawQuery != "" || place.Fragment != "":
		return nil, errArchiveURL
	case place.Scheme == "s3" && place.Host != "":
		bucket, err := s3.Open(s3.Options{
			Bucket: place.Host, Prefix: strings.Trim(place.Path, "/"), Endpoint: a.Endpoint, Region: a.Region, AccessKey: a.AccessKey, SecretKey: a.SecretKey,
		})
		if err != nil {
			return nil, fmt.Errorf("archive: %w", err)
		}
		return bucket, nil
	case place.Scheme != "file" || place.Host != "" || place.Path == "":
		return nil, errArchiveURL
	case a.Endpoint+a.Region+a.AccessKey+a.SecretKey != "":
		return nil, errors.New("archive: endpoint, region, access_key and secret_key are for an s3:// url only")
	}
	// On Windows the path begins with a drive.
	if drive := place.Path[1:]; filepath.VolumeName(drive) != "" {
		return archive.Directory(drive), nil
	}
	return archive.Directory(place.Path), nil
}

// OpenLog returns the log on a connection together with the settings' archive, and a function that closes both.
func (c *Config) OpenLog(conn *nats.Conn) (*streams.Log, func(), error) {
	files, err := c.OpenArchive()
	if err != nil {
		return nil, nil, err
	}
	log := streams.Open(conn)
	if files == nil {
		return log, log.Close, nil
	}
	log.UseArchive(files)
	return log, func() { log.Close(); files.Close() }, nil
}
