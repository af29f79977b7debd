package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestAnAccountThatWasAwayForALossRecoversWhenItIsBack(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	backup := backUp(t, r)
	forgotten := succeed(t, r, ledgertest.Payment(adyen, "A"))
	away := r.Config.Accounts[adyen]
	delete(r.Config.Accounts, adyen)
	restore(t, r, backup, false)
	turn(t, r, "resume", stripe)
	r.Stop()

	r.Config.Accounts[adyen] = away
	r.Start()
	require.True(t, r.Server.Paused(adyen))
	require.False(t, r.Server.Paused(stripe))
	again := r.Until(submit(t, r, ledgertest.Payment(adyen, "A")).ID, func(op client.Operation) bool { return op.InDoubt })
	require.Equal(t, forgotten.ID, again.ID)

	turn(t, r, "resume", adyen)
	r.Stop()
	r.Start()
	require.False(t, r.Server.Paused(adyen), "a loss is recorded once")
}
