package scenarios

import (
	"strings"
	"testing"

	"github.com/opledger/opledger/events"
)

func TestARefusedIntentLeavesNothingPersonalInTheLog(t *testing.T) {
	onBoth(t, func(s *shop) {
		const name = "Jane_Roe"
		var bodies []string
		for _, more := range []string{
			`"provider_params":{"` + name + `":"x"}`,
			`"provider_params":{"metadata":{"` + name + `":"4242 4242 4242 4242"}}`,
			`"provider_params":{"metadata":{"` + name + `":"a","` + name + `":"b"}}`,
			`"` + name + `@example.com":1`,
		} {
			bodies = append(bodies, strings.TrimSuffix(s.paymentJSON("", ""), "}")+","+more+"}")
			s.publishRaw("shop", bodies[len(bodies)-1])
		}
		s.await("the refusals", func() bool { return len(logged[events.IntentRefused](s)) == len(bodies) })
		for i, refused := range logged[events.IntentRefused](s) {
			s.Contains([]string{"provider_params", "request"}, refused.Field)
			s.NotEqual(events.Sum([]byte(bodies[i])), refused.BodyDigest, "a guess at the body must not be testable")
		}
		for _, stored := range s.records() {
			s.NotContains(string(stored.Data), name)
		}
	})
}
