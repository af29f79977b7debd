package s3

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/archive"
)

const (
	patience = 2 * time.Minute
	users    = `{"identities":[{"name":"ledger","credentials":[{"accessKey":"ledger","secretKey":"secret"}],"actions":["Admin","Read","Write","List"]}]}`
)

// startStore runs SeaweedFS on loopback. It cannot be given port 0, so if another test takes one of its ports it is started again.
func startStore(t *testing.T) Options {
	program, err := exec.LookPath(cmp.Or(os.Getenv("WEED"), "weed"))
	if err != nil && os.Getenv("WEED") == "" {
		t.Skip("SeaweedFS's weed is not on PATH, and WEED does not name it")
	}
	require.NoError(t, err)
	for range 3 {
		if options, up := tryStore(t, program); up {
			return options
		}
	}
	require.FailNow(t, "SeaweedFS did not start")
	return Options{}
}

func tryStore(t *testing.T, program string) (options Options, up bool) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "users.json"), []byte(users), 0o600))
	args := []string{
		"server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=16",
		"-volume.max=32", "-volume.minFreeSpace=0", "-s3", "-s3.port.iceberg=0", "-s3.config=users.json", "-dir=.",
		"-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	var held []net.Listener
	for _, service := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{"port.grpc", "port"} {
			listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
			require.NoError(t, err)
			_, port, _ := net.SplitHostPort(listener.Addr().String())
			held, args = append(held, listener), append(args, fmt.Sprintf("-%s.%s=%s", service, flag, port))
		}
	}
	options = Options{Bucket: "ledger", Prefix: "shop/archive", Endpoint: "http://" + held[len(held)-1].Addr().String(), AccessKey: "ledger", SecretKey: "secret"}
	for _, listener := range held {
		require.NoError(t, listener.Close())
	}
	server, ended := exec.CommandContext(t.Context(), program, args...), make(chan struct{})
	server.Dir = dir
	require.NoError(t, server.Start())
	go func() { _ = server.Wait(); close(ended) }()
	t.Cleanup(func() { <-ended })

	bucket, err := Open(options)
	require.NoError(t, err)
	for deadline := time.After(patience); ; {
		_ = bucket.client.MakeBucket(t.Context(), options.Bucket, minio.MakeBucketOptions{})
		if err = bucket.Put(t.Context(), "ready", []byte("ready")); err == nil {
			return options, true
		}
		select {
		case <-ended:
			return options, false
		case <-deadline:
			require.NoError(t, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func TestABucketHoldsAnArchive(t *testing.T) {
	options, ctx := startStore(t), t.Context()
	open := func(options Options) *archive.Archive {
		bucket, err := Open(options)
		require.NoError(t, err)
		a := archive.Open(bucket, "")
		t.Cleanup(a.Close)
		return a
	}
	var messages []archive.Message
	for i := range uint64(600) {
		messages = append(messages, archive.Message{Sequence: i + 1, Subject: fmt.Sprint("order-", i), Data: fmt.Appendf(nil, "%1000d", i)})
	}
	listed, err := open(options).List(ctx)
	require.NoError(t, err)
	assert.Empty(t, listed)
	segment, err := open(options).Write(ctx, archive.Segment{}, 600, func(yield func(archive.Message, error) bool) {
		for i := 0; i < len(messages) && yield(messages[i], nil); i++ {
			continue
		}
	})
	require.NoError(t, err)

	a := open(options)
	listed, err = a.List(ctx)
	require.NoError(t, err)
	assert.Equal(t, []archive.Segment{segment}, listed)
	require.NoError(t, a.Verify(ctx, segment))
	require.NoError(t, a.Cover(ctx, segment))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		history, err := a.History(ctx, segment, "order-300", 0)
		assert.NoError(c, err)
		assert.Equal(c, messages[300:301], history)
	}, patience, time.Millisecond)

	elsewhere, stranger, noBucket := options, options, options
	elsewhere.Prefix, stranger.SecretKey, noBucket.Bucket = "other", "wrong", "missing"
	require.ErrorIs(t, open(elsewhere).Cover(ctx, segment), archive.ErrMissing)
	require.ErrorIs(t, open(stranger).Cover(ctx, segment), archive.ErrUnavailable)
	for _, options := range []Options{stranger, noBucket} {
		_, err = open(options).List(ctx)
		require.ErrorIs(t, err, archive.ErrUnavailable, "it must not pass for an empty archive")
	}
	bucket, err := Open(options)
	require.NoError(t, err)
	_, err = bucket.GetRange(ctx, "none", 5, 5)
	require.ErrorIs(t, err, fs.ErrNotExist)
}
