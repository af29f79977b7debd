// Package sandbox simulates Stripe and Adyen over HTTP, with their idempotency rules, a movable clock, faults, signed
// webhooks, reports and its own record of the money that moved. It shares no code with the adapters, so it can judge them.
//
// Methods that take a ref accept an operation id or the provider's own reference. All are safe for concurrent use.
package sandbox

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// Provider names one of the simulated providers.
type Provider string

// The simulated providers.
const (
	Stripe Provider = "stripe"
	Adyen  Provider = "adyen"
)

// Test credentials. Any other API key works too, unless it contains "invalid".
const (
	DefaultStripeAPIKey         = "sk_test_sandbox"
	DefaultStripeWebhookSecret  = "whsec_sandbox"
	DefaultAdyenAPIKey          = "adyen_test_sandbox"
	DefaultAdyenWebhookSecret   = "73616E64626F782D73616E64626F782D73616E64626F782D73616E64626F7821"
	DefaultAdyenMerchantAccount = "ShopECOM"
)

// Errors of the methods that steer the sandbox.
var (
	ErrNotFound = errors.New("sandbox: not found")
	ErrState    = errors.New("sandbox: not possible in this state")
	ErrInvalid  = errors.New("sandbox: invalid argument")
)

// Options configure a Sandbox. The zero value works.
type Options struct {
	// Seed decides every id and every random fault.
	Seed uint64
	// Now is the clock to which Advance adds. The default is time.Now.
	Now func() time.Time
	// StripeWebhookSecret defaults to DefaultStripeWebhookSecret.
	StripeWebhookSecret string
	// AdyenWebhookSecret is the HMAC key in hexadecimal. It defaults to DefaultAdyenWebhookSecret.
	AdyenWebhookSecret string
	// AdyenMerchantAccount defaults to DefaultAdyenMerchantAccount.
	AdyenMerchantAccount string
	// NoRequestLog switches Requests off.
	NoRequestLog bool
	// Behavior is the behaviour at the start; see SetBehavior.
	Behavior Behavior
}

// Validate reports options that cannot work.
func (o Options) Validate() error {
	if _, err := hex.DecodeString(o.AdyenWebhookSecret); err != nil {
		return fmt.Errorf("%w: the Adyen webhook secret must be hexadecimal", ErrInvalid)
	}
	return o.Behavior.validate()
}

// Sandbox is one Stripe account and one Adyen merchant account, held in memory.
type Sandbox struct {
	options  Options
	adyenKey []byte

	mu       sync.Mutex
	behavior Behavior
	clock    clock
	// Faults draw from their own stream, so that a fault rate does not change the ids.
	idSource, faultSource *rand.Rand
	serial                uint32

	payments  map[string]*payment  // by reference, and by operation id (the latest)
	movements map[string]*movement // likewise
	checkouts map[string]*checkout // likewise
	reviews   map[string]*review
	truth     truth
	faults    faults
	requests  requestLog
	webhooks  webhookFaults
	stripe    stripeAccount
	adyen     adyenAccount
}

// account is what both providers have.
type account struct {
	keys   keyStore
	outbox outbox
	books  books
}

// New returns an empty sandbox and starts no goroutine. It panics on options that Validate refuses.
func New(options Options) *Sandbox {
	if err := options.Validate(); err != nil {
		panic(err)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	options.StripeWebhookSecret = cmp.Or(options.StripeWebhookSecret, DefaultStripeWebhookSecret)
	options.AdyenWebhookSecret = cmp.Or(options.AdyenWebhookSecret, DefaultAdyenWebhookSecret)
	options.AdyenMerchantAccount = cmp.Or(options.AdyenMerchantAccount, DefaultAdyenMerchantAccount)
	adyenKey, _ := hex.DecodeString(options.AdyenWebhookSecret)
	s := &Sandbox{
		options:     options,
		adyenKey:    adyenKey,
		behavior:    options.Behavior,
		idSource:    rand.New(rand.NewPCG(options.Seed, 1)),
		faultSource: rand.New(rand.NewPCG(options.Seed, 2)),
		payments:    map[string]*payment{},
		movements:   map[string]*movement{}, reviews: map[string]*review{},
		checkouts: map[string]*checkout{},
		truth:     truth{byOperation: map[string]operationCount{}},
	}
	s.stripe = newStripeAccount(s)
	s.adyen = newAdyenAccount(s)
	return s
}

func newAccount(keyLifetime time.Duration) account {
	return account{
		keys:   keyStore{lifetime: keyLifetime, entries: map[string]*keyEntry{}},
		outbox: outbox{wake: make(chan struct{}, 1)},
	}
}

func (s *Sandbox) account(provider Provider) *account {
	if provider == Stripe {
		return &s.stripe.account
	}
	return &s.adyen.account
}

func (p Provider) validate() error {
	return oneOf("provider", p, Stripe, Adyen)
}

// newID makes an id in the provider's style. Stripe's sort by age, which lets a list find its cursor by bisection.
func (s *Sandbox) newID(provider Provider, prefix string) string {
	if provider == Adyen {
		return s.randomText(16)
	}
	s.serial++
	return fmt.Sprintf("%s_%08x%s", prefix, s.serial, s.randomText(12))
}

func (s *Sandbox) randomText(length int) string {
	const alphabet = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[s.idSource.IntN(len(alphabet))]
	}
	return string(text)
}
