package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestArchiveSettingsNameTheirMistakes(t *testing.T) {
	const local = "http://127.0.0.1:1"
	for given, want := range map[Archive]string{
		{URL: "file:///var/lib/opledger/archive"}:                                   "",
		{URL: "S3://bucket/shop/", Endpoint: local, AccessKey: "a", SecretKey: "s"}: "",
		{IndexDir: "index"}:                   "archive.url",
		{URL: "archive"}:                      "archive.url",
		{URL: "file://var/archive"}:           "archive.url",
		{URL: "s3://a:hidden@bucket"}:         "archive.url",
		{URL: "file:///a", Region: "eu"}:      "s3:// url only",
		{URL: "file:///a", SegmentRecords: 1}: "at least 10",
		{URL: "s3://bucket", Endpoint: local}: "both access_key and secret_key",
		{URL: "s3://bucket", Endpoint: "127.0.0.1:1", AccessKey: "a", SecretKey: "hidden"}: "the endpoint must be",
	} {
		opened, err := (&Config{Archive: given}).OpenArchive()
		if want == "" {
			require.NoError(t, err)
			opened.Close()
		} else {
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), "hidden")
		}
	}
}
