package config

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

func TestSettingsMustShowThatTheyMeanALiveLedger(t *testing.T) {
	t.Parallel()
	const (
		keyless = "[accounts.main]\nprovider = \"stripe\"\napi_key = \"${OPLEDGER_TEST_UNSET}\"\n"
		other   = "[accounts.staging]\nprovider = \"stripe\"\napi_key = \"sk_test_1\"\n"
	)
	for _, c := range []struct {
		settings string
		mode     events.Mode
		refused  bool
	}{
		{keyless, events.ModeLive, true},
		{other, events.ModeLive, true},
		{keyless, events.ModeTest, false},
		{"store_id = \"none\"\n" + keyless, events.ModeLive, false},
		{keyless + "live = true", events.ModeLive, false},
		{"", events.ModeLive, false},
	} {
		settings, err := load(t, "namespace = \"shop\"\n"+c.settings)
		require.NoError(t, err)
		err = settings.CheckMode("main", c.mode)
		if c.refused {
			require.ErrorContains(t, err, "store_id", c.settings)
		} else {
			require.NoError(t, err, c.settings)
		}
	}
}
