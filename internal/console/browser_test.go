package console_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of each page")

// browser is a tab of headless Chromium. An exception or a breach of the content security policy fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	limited, stop := context.WithTimeout(context.Background(), 4*ledgertest.Patience)
	allocator, _ := chromedp.NewExecAllocator(limited, slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.Flag("no-sandbox", os.Getuid() == 0), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
	})...)
	ctx, _ := chromedp.NewContext(allocator)
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			assert.False(t, message.IsException() || message.Source == "security", message.Text)
		}
	})
	t.Cleanup(func() {
		assert.NoError(t, chromedp.Cancel(ctx))
		stop()
		listening.Wait()
	})
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// until waits for an expression to hold, on this page or the next.
func (b browser) until(expression string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+`)`))
		return err == nil && holds
	}, ledgertest.Patience, poll, expression)
}

func (b browser) sees(text string) {
	b.t.Helper()
	b.until(pageText + ".includes(`" + text + "`)")
}

// pageText is what a person can read, one space apart.
const pageText = `document.body.innerText.replace(/\s+/g, " ")`

func (b browser) text() string {
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](pageText))
	require.NoError(b.t, err)
	return text
}

func (b browser) open(address string) { b.do(chromedp.Navigate(address)) }

func (b browser) signIn(s *site, user string) {
	b.open(s.projector.URL())
	b.until(`document.activeElement.name === "user"`)
	b.photograph("login")
	b.do(chromedp.KeyEvent(user + kb.Tab + password(user) + kb.Enter))
	b.sees("Oldest unknowns")
}

type device struct {
	name          string
	width, height int64
	colours       string
}

var desk, tablet, phone = device{"desk", 1280, 800, "light"}, device{"tablet", 820, 1100, "light"}, device{"phone", 360, 740, "dark"}

func (b browser) on(d device) { b.do(chromedp.EmulateViewport(d.width, d.height), scheme(d.colours)) }

func (b browser) photograph(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}

func scheme(name string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}},
		})
		return err
	})
}

// slash is one key press. KeyEvent sends the character apart, where a page cannot prevent it.
var slash = chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
	_, err := chromedp.Call(ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"})
	return err
})

func TestAPagedOperatorEndsAnUnknownByKeyboard(t *testing.T) {
	s, b := securedSite(t), newBrowser(t)
	lost := s.lose(ledgertest.Adyen, "A-1042", sandbox.DisconnectAfter)
	s.catchUp()
	b.on(desk)
	b.signIn(s, "operator1")
	b.on(phone)
	b.photograph("phone-signed-in")
	b.until(`document.documentElement.scrollWidth <= innerWidth`)
	b.on(desk)
	b.do(slash, chromedp.KeyEvent("A-1042"+kb.Enter))
	b.sees("It may have")

	b.do(chromedp.Focus("#actions button"), chromedp.KeyEvent(kb.Tab+kb.Enter+kb.Tab+"the outage is over, 1/1"))
	b.until(`document.activeElement.value === "the outage is over, 1/1" && getComputedStyle(document.activeElement).outlineStyle === "solid"`)
	b.photograph("resend")
	b.do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	b.sees("One more attempt was ordered")
	b.sees("Yes, the order is paid")
	require.Equal(t, 1, s.Charges(lost.ID))
}

func TestAPageUpdatesItselfAroundWhatIsBeingTyped(t *testing.T) {
	s, b := openSite(t), newBrowser(t)
	b.do(chromedp.Navigate(s.projector.URL()))
	b.sees("No operations yet")
	b.do(chromedp.Focus(".tile"))
	lost := s.lose(ledgertest.Stripe, "A-1", sandbox.DisconnectAfter)
	b.sees("1 operation created")
	b.until(`document.activeElement.matches(".tile")`)

	b.do(chromedp.Navigate(s.projector.URL()+path(lost)), chromedp.Click("#resolve summary"), chromedp.SendKeys("#resolve textarea", "half a thought"))
	_, err := s.Refresh(t.Context(), lost.ID)
	require.NoError(t, err)
	b.sees("Yes, the order is paid")
	b.until(`document.querySelector("#resolve textarea").value === "half a thought"`)

	require.NoError(t, s.projector.Close())
	b.sees("This page has stopped updating")
}

func TestAPageSaysWhatBecameOfItsBreak(t *testing.T) {
	s, b := openSite(t), newBrowser(t)
	lost := s.lose(ledgertest.Adyen, "A-1", sandbox.DisconnectAfter)
	b.open(s.projector.URL() + path(lost))
	// The page now asks for something that is gone, as that of a break does once the two sides agree.
	b.until(`document.body.dataset.source = "/breaks/gone"`)
	b.sees("A break goes away when later evidence makes the two sides agree")
}

func TestAFormOutlivesItsSession(t *testing.T) {
	s, b := securedSite(t), newBrowser(t)
	lost := s.lose(ledgertest.Adyen, "A-1", sandbox.DisconnectAfter)
	b.signIn(s, "operator1")
	b.open(s.projector.URL() + path(lost))
	b.do(chromedp.Click("#resend summary"), chromedp.SendKeys("#resend textarea", "half a thought"))
	for range 8 {
		s.signedIn("operator1")
	}
	b.sees("Your session has ended")
	b.until(`fetch("/login", {method: "POST", body: new URLSearchParams({user: "operator1", password: "` + password("operator1") + `"})})`)
	b.until(`document.getElementById("ended").hidden`)
	b.do(chromedp.DoubleClick("#resend button"))
	b.sees("One more attempt was ordered")
	require.Equal(t, 1, s.Charges(lost.ID))
}

func TestEveryPageFitsAPhoneAndADesk(t *testing.T) {
	s, b := openSite(t), newBrowser(t)
	long := events.OrderID("checkout-" + string(events.Sum(nil)))
	lost := s.lose(ledgertest.Stripe, "A-1042", sandbox.DisconnectAfter)
	s.pay(ledgertest.Stripe, "A-1043")
	refund := s.SubmitAndWait(events.Intent{OrderID: "A-1043", Type: events.KindRefund, Reference: "return-7", Amount: 1000, Currency: "EUR"})
	twice := s.pay(ledgertest.Adyen, long)
	for _, id := range []events.OperationID{"", twice.ID} {
		_, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, OperationID: string(id), Amount: 4200, Currency: "EUR"})
		require.NoError(t, err)
	}
	require.NoError(t, s.Publish(t.Context(), "shop", ledgertest.Payment("nowhere", long)))
	require.NoError(t, s.Sandbox.SetWebhookURL(sandbox.Adyen, s.Server.HTTPURL()+"/webhooks/"+string(ledgertest.Adyen)))
	s.Until(twice.ID, func(operation client.Operation) bool { return len(operation.Discrepancies) > 0 })
	// The picture in the README is this order's.
	s.Script(sandbox.Fault{Provider: sandbox.Adyen, Call: sandbox.CallCharge, Kind: sandbox.DisconnectAfter})
	intent := ledgertest.Payment(ledgertest.Adyen, "A-1044")
	intent.Amount, intent.Customer = 14900, "cus_8f31c2"
	returned := s.UntilState(s.SubmitAndWait(intent).ID, events.StateSucceeded)
	s.change("A-1044", events.KindRefund, "return-8", 2550)
	s.settleAdyen()
	s.pay(ledgertest.Stripe, "M-1")
	transfer := s.sendOut(events.KindTransfer, "M-1", "acct_1Nv0FGQ9RKHgCVdK", 3000)
	payout := s.sendOut(events.KindPayout, "week-49", "acct_1Nv0FGQ9RKHgCVdK", 2500)
	s.catchUp()

	pages := map[string]string{
		"overview": "/", "operations": "/operations", "unknown": path(lost), "refund": path(refund), "returned": path(returned), "duplicate": path(twice),
		"breaks": "/breaks", "break": s.visitor().get("/breaks").find(t, `href="(/breaks/break_\w+)"`), "payouts": "/payouts",
		"sellers": "/sellers", "seller": "/operations?q=acct_1Nv0FGQ9RKHgCVdK", "transfer": path(transfer), "run": path(payout),
		"webhooks": "/webhooks", "refusals": "/refusals", "nothing": "/operations?q=none", "missing": "/nowhere",
		"todo": "/todo", "health": "/health", "payout": s.visitor().get("/payouts").find(t, `href="(/payout\?[^"]+)"`), "found": "/operations?q=42+today",
	}
	for _, device := range []device{desk, tablet, phone} {
		b.on(device)
		for name, address := range pages {
			b.do(chromedp.Navigate(s.projector.URL() + address))
			b.photograph(device.name + "-" + name)
			faults, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](layoutFaults))
			require.NoError(t, err)
			assert.Empty(t, faults, "%s on a %s", name, device.name)
		}
	}
}

const layoutFaults = `[
	[...document.querySelectorAll("html, .card")].filter(e => e.scrollWidth > e.clientWidth).map(e => "too wide: " + e.tagName + " " + e.className),
	[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].filter(e => !e.labels.length && !e.ariaLabel).map(e => "no label: " + e.name),
	document.querySelectorAll("h1").length === 1 ? [] : ["not one heading"],
	getComputedStyle(document.body).fontSize === "14px" ? [] : ["no style"],
].flat()`
