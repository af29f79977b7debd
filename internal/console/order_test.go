package console_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

// story is one order, and what its page must and must not say, with the ledger up and with it down.
type story struct {
	// play returns the operation whose page is opened.
	play        func(s *site, order events.OrderID) client.Operation
	says, omits []string
	// unsure means that the ledger cannot know what the provider's books say.
	unsure bool
}

func (s *site) hold(order events.OrderID, amount events.Amount) client.Operation {
	intent := ledgertest.Payment(ledgertest.Stripe, order)
	intent.Amount, intent.Capture = amount, events.CaptureManual
	return s.UntilState(s.SubmitAndWait(intent).ID, events.StateAuthorized)
}

func (s *site) change(order events.OrderID, kind events.Kind, reference string, amount events.Amount) client.Operation {
	intent := events.Intent{OrderID: order, Type: kind, Reference: reference, Amount: amount}
	if amount > 0 {
		intent.Currency = "EUR"
	}
	return s.UntilState(s.SubmitAndWait(intent).ID, events.StateSucceeded)
}

// declineThenPay returns a declined card and the one that paid after it.
func (s *site) declineThenPay(order events.OrderID) (declined, paid client.Operation) {
	intent := ledgertest.Payment(ledgertest.Adyen, order)
	intent.PaymentMethod = "pm_declined"
	declined = s.SubmitAndWait(intent)
	intent.PaymentMethod, intent.Supersedes = "pm_card", declined.ID
	return declined, s.UntilState(s.SubmitAndWait(intent).ID, events.StateSucceeded)
}

func (s *site) discrepancy(id events.OperationID, kind events.DiscrepancyKind) {
	s.Until(id, func(op client.Operation) bool {
		return slices.ContainsFunc(op.Discrepancies, func(d client.Discrepancy) bool { return d.Kind == kind })
	})
}

// duplicate has the provider charge an operation a second time.
func (s *site) duplicate(paid client.Operation) string {
	reference, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, OperationID: string(paid.ID), Amount: 4200, Currency: "EUR"})
	require.NoError(s.t, err)
	s.discrepancy(paid.ID, events.DiscrepancyDuplicateCharge)
	return reference
}

func (s *site) review(id events.OperationID) {
	_, err := s.operator.Resolve(s.t.Context(), id, events.Resolution{Verdict: events.VerdictReviewed, Reason: "seen"}, false)
	require.NoError(s.t, err)
}

// bounceRefund pays, and returns a refund that succeeded and then failed.
func (s *site) bounceRefund(order events.OrderID) client.Operation {
	s.pay(ledgertest.Adyen, order)
	refund := s.change(order, events.KindRefund, "return-1", 1000)
	require.NoError(s.t, s.Sandbox.FailRefund(string(refund.ID)))
	return s.UntilState(refund.ID, events.StateReversed)
}

var stories = map[events.OrderID]story{
	"part-refunded": {play: func(s *site, order events.OrderID) client.Operation {
		held := s.hold(order, 10000)
		s.change(order, events.KindCapture, "", 6000)
		s.change(order, events.KindRefund, "return-1", 1000)
		s.change(order, events.KindRefund, "return-2", 1550)
		return held
	}, says: []string{"Paid, and partly refunded", "Taken 60.00 EUR", "Refunded 25.50 EUR", "Net 34.50 EUR", "Fulfilled Yes", "You paid 60.00 EUR, and we have refunded 25.50 EUR"}},
	"refunded": {play: func(s *site, order events.OrderID) client.Operation {
		paid := s.pay(ledgertest.Stripe, order)
		s.change(order, events.KindRefund, "all", 4200)
		return paid
	}, says: []string{"Paid, and refunded in full", "Net 0.00 EUR"}, omits: []string{"Your payment is complete"}},
	"capture-lost": {play: func(s *site, order events.OrderID) client.Operation {
		held := s.hold(order, 4200)
		s.Script(sandbox.Fault{Call: sandbox.CallCapture, Match: string(held.ID), Kind: sandbox.DisconnectAfter, Times: sandbox.Always})
		s.UntilState(s.SubmitAndWait(events.Intent{OrderID: order, Type: events.KindCapture}).ID, events.StateUnknown)
		return held
	}, says: []string{"It may have", "the capture of 42.00 EUR", "See the capture", "Taken Not known"}, omits: []string{"Held, not taken", "capture or cancel", " 0.00"}, unsure: true},
	"late-success": {play: func(s *site, order events.OrderID) client.Operation {
		declined, paid := s.declineThenPay(order)
		require.NoError(s.t, s.Sandbox.SucceedLate(string(declined.ID)))
		s.discrepancy(declined.ID, events.DiscrepancyDuplicateCharge)
		return paid
	}, says: []string{"The customer was charged twice", "paid 42.00 EUR too much", "Taken 84.00 EUR"}, omits: []string{"Your payment is complete"}},
	"late-success-and-hold": {play: func(s *site, order events.OrderID) client.Operation {
		intent := ledgertest.Payment(ledgertest.Adyen, order)
		intent.PaymentMethod = "pm_declined"
		declined := s.SubmitAndWait(intent)
		intent.PaymentMethod, intent.Supersedes, intent.Capture = "pm_card", declined.ID, events.CaptureManual
		held := s.UntilState(s.SubmitAndWait(intent).ID, events.StateAuthorized)
		require.NoError(s.t, s.Sandbox.SucceedLate(string(declined.ID)))
		s.discrepancy(declined.ID, events.DiscrepancyDuplicateCharge)
		return held
	}, says: []string{"Yes, the order is paid", "A second payment holds 42.00 EUR", "must cancel the second hold"},
		omits: []string{"was charged twice", "must return", "capture or cancel"}},
	"refund-bounced": {play: func(s *site, order events.OrderID) client.Operation {
		refund := s.bounceRefund(order)
		s.review(refund.ID)
		return refund
	}, says: []string{"Paid, and a refund did not go through", "Your refund of 10.00 EUR did not go through", "must make a new one"},
		omits: []string{"Your payment is complete", "no more to do"}},
	"refund-made-again": {play: func(s *site, order events.OrderID) client.Operation {
		s.review(s.bounceRefund(order).ID)
		return s.change(order, events.KindRefund, "again", 1000)
	}, says: []string{"Paid, and partly refunded", "no more to do"}, omits: []string{"must make a new one"}},
	"duplicate-reviewed": {play: func(s *site, order events.OrderID) client.Operation {
		paid := s.pay(ledgertest.Adyen, order)
		s.duplicate(paid)
		s.review(paid.ID)
		return paid
	}, says: []string{"The customer was charged twice", "Second charge of 42.00 EUR Not returned"}, omits: []string{"Your payment is complete"}},
	"duplicate-returned": {play: func(s *site, order events.OrderID) client.Operation {
		paid := s.pay(ledgertest.Adyen, order)
		second := s.duplicate(paid)
		s.review(paid.ID)
		before := s.UntilState(paid.ID, events.StateSucceeded).Version
		_, err := s.Sandbox.RefundOutside(second, 4200)
		require.NoError(s.t, err)
		return s.Until(paid.ID, func(op client.Operation) bool { return op.Version > before })
	}, says: []string{"Yes, the order is paid", "has had the extra charge back", "Second charge of 42.00 EUR Returned", "Net 42.00 EUR"}},
	"declined-then-paid": {play: func(s *site, order events.OrderID) client.Operation {
		declined, _ := s.declineThenPay(order)
		return declined
	}, says: []string{"Yes, the order is paid", "Your payment is complete", "Taken 42.00 EUR", "Superseded"}, omits: []string{"didn't go through"}},
	"canceled": {play: func(s *site, order events.OrderID) client.Operation {
		s.hold(order, 4200)
		return s.change(order, events.KindCancel, "", 0)
	}, says: []string{"No, nothing was taken", "Taken None", "Cancel Succeeded", "Fulfilled No"}, omits: []string{" 0.00"}},
	"held": {play: func(s *site, order events.OrderID) client.Operation { return s.hold(order, 4200) },
		says: []string{"Held, not taken", "42.00 EUR is held", "The shop's own service must capture or cancel"}},
	"in-parts": {play: func(s *site, order events.OrderID) client.Operation {
		intent := ledgertest.Payment(ledgertest.Adyen, order)
		intent.Reference, intent.Amount, intent.OrderAmount = "gift-card", 1000, 5000
		return s.UntilState(s.SubmitAndWait(intent).ID, events.StateSucceeded)
	}, says: []string{"Partly paid", "10.00 EUR of 50.00 EUR was taken", "Fulfilled No", "once the rest is paid"}, omits: []string{"must not pay again", "is complete"}},
	"all-parts": {play: func(s *site, order events.OrderID) (last client.Operation) {
		for reference, amount := range map[string]events.Amount{"gift-card": 1000, "card": 4000} {
			intent := ledgertest.Payment(ledgertest.Adyen, order)
			intent.Reference, intent.Amount, intent.OrderAmount = reference, amount, 5000
			last = s.UntilState(s.SubmitAndWait(intent).ID, events.StateSucceeded)
		}
		return last
	}, says: []string{"Yes, the order is paid", "Fulfilled Yes", "Decided to fulfil the order"}, omits: []string{"twice"}},
	"disputed": {play: func(s *site, order events.OrderID) client.Operation {
		paid := s.pay(ledgertest.Adyen, order)
		require.NoError(s.t, s.Sandbox.OpenDispute(string(paid.ID)))
		return s.UntilState(paid.ID, events.StateReversed)
	}, says: []string{"Paid, and then disputed", "Net 0.00 EUR", "Dispute of 42.00 EUR Open", "must answer the dispute"}},
}

// playStories delivers only Adyen's webhooks, so that what Stripe does not answer stays unknown.
func (s *site) playStories() map[events.OrderID]client.Operation {
	require.NoError(s.t, s.Sandbox.SetWebhookURL(sandbox.Adyen, s.Server.HTTPURL()+"/webhooks/"+string(ledgertest.Adyen)))
	opened := map[events.OrderID]client.Operation{}
	for order, story := range stories {
		if !story.unsure {
			opened[order] = story.play(s, order)
		}
	}
	for order, story := range stories { // A fault may make its account go down.
		if story.unsure {
			opened[order] = story.play(s, order)
		}
	}
	s.catchUp()
	return opened
}

// books returns the figures that an order's page must show, from the provider's own record.
func (s *site) books(id events.OrderID) []string {
	order, err := s.Order(s.t.Context(), id)
	require.NoError(s.t, err)
	effects, ours, sums := s.Sandbox.Effects(), map[string]bool{}, map[sandbox.EffectKind]events.Amount{}
	for _, e := range effects {
		if slices.ContainsFunc(order.Operations, func(op client.Operation) bool { return string(op.ID) == e.OperationID }) {
			ours[e.PaymentReference] = true
		}
	}
	for _, e := range effects {
		if ours[e.PaymentReference] && e.Stands {
			sums[e.Kind] += events.Amount(e.Amount)
		}
	}
	figure := func(label string, amount events.Amount) string {
		if amount == 0 {
			return label + " None"
		}
		return label + " " + events.Money{Amount: amount, Currency: "EUR"}.String()
	}
	return []string{
		figure("Taken", sums[sandbox.EffectCharge]+sums[sandbox.EffectCapture]),
		figure("Refunded", sums[sandbox.EffectRefund]), figure("Disputed", sums[sandbox.EffectDispute]),
	}
}

func TestAnOrdersPageTellsWhatTheProviderDid(t *testing.T) {
	s, b := openSite(t), newBrowser(t)
	opened, expected := s.playStories(), map[events.OrderID][]string{}
	for order, story := range stories {
		if expected[order] = story.says; !story.unsure {
			expected[order] = slices.Concat(story.says, s.books(order))
		}
	}
	charges := s.Sandbox.Totals().Charges
	b.on(phone)
	for _, ledger := range []string{"up", "down"} {
		if ledger == "down" {
			s.Stop()
		}
		for order, story := range stories {
			b.open(s.projector.URL() + path(opened[order]))
			b.photograph("order-" + string(order) + "-" + ledger)
			text := b.text()
			for _, phrase := range expected[order] {
				require.Contains(t, text, phrase, "%s, with the ledger %s", order, ledger)
			}
			for _, phrase := range story.omits {
				require.NotContains(t, text, phrase, "%s, with the ledger %s", order, ledger)
			}
			require.Contains(t, text, "Requested a payment", "%s has its timeline, with the ledger %s", order, ledger)
			if ledger == "up" {
				b.until(`document.querySelector(".figures").getBoundingClientRect().bottom < innerHeight`)
			}
		}
	}
	require.Equal(t, charges, s.Sandbox.Totals().Charges)
}

func TestAnOrderHasOneTimeline(t *testing.T) {
	s := openSite(t)
	declined, paid := s.declineThenPay("A-1")
	s.EnableWebhooks()
	refund := s.change("A-1", events.KindRefund, "return-7", 1000)
	s.catchUp()

	shown := s.visitor().get("/search?q=A-1")
	require.Equal(t, "/order?id=A-1", shown.at)
	require.Regexp(t, `Timeline .* Requested a payment .* Failed .* Requested a payment .* Succeeded .* Requested a refund of 10.00 EUR .* Succeeded`, shown.text())
	for _, op := range []client.Operation{declined, paid, refund} {
		require.Contains(t, shown.body, `href="`+path(op)+`"`)
	}
	require.NotContains(t, shown.text(), "Started attempt")
	s.visitor().get(shown.find(t, `href="([^"]+\?steps)#`)).says(t, http.StatusOK, "Started attempt 1", "Hide routine steps")
}

func TestNoPageShowsPersonalData(t *testing.T) {
	s := openSite(t)
	intent := ledgertest.Payment(ledgertest.Adyen, "A-1")
	intent.PaymentMethod, intent.ReturnURL, intent.ProviderParams = "pm_3ds", "https://shop.example/back/private-token", `{"shopperEmail":"private@shop.example"}`
	waiting := s.SubmitAndWait(intent)
	require.NotEmpty(t, waiting.NextAction)
	s.catchUp()
	for _, address := range []string{path(waiting) + "?steps", "/operations", "/operations.csv", "/search?q=" + url.QueryEscape("private@shop.example")} {
		shown := s.visitor().get(address)
		require.Equal(t, http.StatusOK, shown.status)
		if shown.at == address {
			require.NotRegexp(t, `private|&#34;(action|body|encrypted_\w+)&#34;`, shown.body, address)
		} else {
			shown.says(t, http.StatusOK, "No operation matches")
		}
	}
}

func TestAnAdoptedPaymentIsPaidAndNotFulfilledHere(t *testing.T) {
	s := openSite(t)
	reference, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Stripe, Amount: 1500, Currency: "EUR"})
	require.NoError(t, err)
	require.NoError(t, s.Call(t.Context(), "adopt", map[string]string{"order_id": "old-1", "account": string(ledgertest.Stripe), "provider_reference": reference}, &struct{}{}))
	s.catchUp()
	s.visitor().get("/search?q="+reference).says(t, http.StatusOK, "Yes, the order is paid", "Taken 15.00 EUR", "Fulfilled Not here", "was adopted")
}

func TestEveryLinkLeadsSomewhereAndNoPageOrFormCharges(t *testing.T) {
	s := openSite(t)
	s.playStories()
	s.Sandbox.ClearFaults()
	s.settleAdyen()
	before := s.Sandbox.Totals()
	v, seen, forms := s.visitor(), map[string]bool{"/": true}, map[string]string{}
	links, posts := regexp.MustCompile(`<a [^>]*href="(/[^"]*)`), regexp.MustCompile(`method="post" action="([^"]+)"><input type="hidden" name="token" value="(\w+)"`)
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		shown := v.get(queue[0])
		require.Equal(t, http.StatusOK, shown.status, queue[0])
		for _, match := range links.FindAllStringSubmatch(shown.body, -1) {
			if address, _, _ := strings.Cut(html.UnescapeString(match[1]), "#"); !seen[address] {
				seen[address], queue = true, append(queue, address)
			}
		}
		for _, match := range posts.FindAllStringSubmatch(shown.body, -1) {
			forms[html.UnescapeString(match[1])] = match[2]
		}
	}
	require.Greater(t, len(seen), 3*len(stories))
	require.Greater(t, len(forms), len(stories))
	for address, token := range forms {
		require.Less(t, v.send(http.MethodPost, address, url.Values{"token": {token}, "reason": {"to see"}}).status, http.StatusInternalServerError, address)
	}
	after := s.Sandbox.Totals()
	require.Equal(t, []int{before.Charges, before.Captures, before.Refunds}, []int{after.Charges, after.Captures, after.Refunds})
}
