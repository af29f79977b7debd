// Package s3 keeps an archive's files in a bucket of Amazon S3, or of a store that speaks its protocol.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Options says where the files are. Only Bucket is required.
type Options struct {
	Bucket, Prefix string
	// Endpoint is the URL of a store other than Amazon's.
	Endpoint string
	Region   string
	// Without these, Amazon's variables or the machine's role sign in. Another store is never sent those.
	AccessKey, SecretKey string
}

// Bucket is an archive.Files.
type Bucket struct {
	client       minio.Core
	name, prefix string
}

// tries is low, since a caller waits and has its own retries.
const tries = 3

// Open does no I/O.
func Open(o Options) (*Bucket, error) {
	endpoint, err := url.Parse(cmp.Or(o.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.User != nil || len(endpoint.Path) > 1 {
		return nil, errors.New("the endpoint must be http:// or https:// and a host, with nothing more")
	}
	if (o.AccessKey == "") != (o.SecretKey == "") || o.AccessKey == "" && o.Endpoint != "" {
		return nil, errors.New("give both access_key and secret_key; only Amazon's own endpoint can do without")
	}
	signer := credentials.NewStaticV4(o.AccessKey, o.SecretKey, "")
	if o.AccessKey == "" {
		signer = credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.IAM{}})
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{Creds: signer, Secure: endpoint.Scheme == "https", Region: o.Region, MaxRetries: tries})
	if err != nil {
		return nil, err
	}
	return &Bucket{client: *client, name: o.Bucket, prefix: o.Prefix}, nil
}

// Put stores a file with one request, so that it appears whole or not at all.
func (b *Bucket) Put(ctx context.Context, name string, data []byte) error {
	// A bucket with Object Lock requires the MD5.
	options := minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true}
	_, err := b.client.Client.PutObject(ctx, b.name, path.Join(b.prefix, name), bytes.NewReader(data), int64(len(data)), options)
	return err
}

// Get returns a file.
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, error) {
	return b.get(ctx, name, minio.GetObjectOptions{})
}

// GetRange returns a part of a file.
func (b *Bucket) GetRange(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+length-1); err != nil {
		return nil, err
	}
	return b.get(ctx, name, options)
}

func (b *Bucket) get(ctx context.Context, name string, options minio.GetObjectOptions) ([]byte, error) {
	body, _, _, err := b.client.GetObject(ctx, b.name, path.Join(b.prefix, name), options)
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	}
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// List returns the names in a folder.
func (b *Bucket) List(ctx context.Context, folder string) ([]string, error) {
	var names []string
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: path.Join(b.prefix, folder) + "/"}) {
		if object.Err != nil {
			return nil, object.Err
		}
		names = append(names, path.Join(folder, path.Base(object.Key)))
	}
	// A listing that is cut short just ends.
	return names, ctx.Err()
}
