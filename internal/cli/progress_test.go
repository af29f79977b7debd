package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestProgressInALogIsALineNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		show := Progress(&log, "Reading")
		for done := range int64(12) {
			show(done, 20)
			time.Sleep(time.Second)
		}
		require.Equal(t, "Reading: 25%\nReading: 50%\n", log.String())
	})
}
