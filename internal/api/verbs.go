package api

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/ledger"
)

// Role is a set of rights in nats.conf, which is what enforces them. A test holds the file to this table.
type Role string

// The roles.
const (
	RoleService  Role = "service"
	RoleSupport  Role = "support"
	RoleOperator Role = "operator"
	RoleReader   Role = "reader"
)

var (
	everyone     = []Role{RoleService, RoleSupport, RoleOperator, RoleReader}
	allButReader = []Role{RoleService, RoleSupport, RoleOperator}
	services     = []Role{RoleService}
	operators    = []Role{RoleOperator}
)

// Verb is one thing that the ledger can be asked, on ledger.api.<Name> or over HTTP.
type Verb struct {
	Name  string
	Roles []Role
	// Routes are its HTTP patterns. A wildcard is a field of the request, and so is each
	// parameter of a GET's query. Only a verb that changes nothing may have a GET.
	Routes []string
	// Summary is one sentence for the OpenAPI file.
	Summary string
	// MoneyOut verbs act on a transfer, its reversal or a payout only when they are asked on MoneyOutSubject.
	MoneyOut bool
	// Urgent verbs have room of their own, so that an overload cannot shut them out.
	Urgent bool
	// Takes is how long a reply may take, for the few verbs whose work can outlast the longest wait.
	Takes time.Duration
	Handler
}

// Subject is where the verb is served in NATS.
func (v Verb) Subject() string { return "ledger.api." + v.Name }

// Table lists every verb.
func Table() []Verb {
	return []Verb{{
		Name: "submit", Roles: services, Routes: []string{"POST /v1/operations"}, Handler: handle((*Service).submit), MoneyOut: true,
		Summary: "Record an intent and return its operation. Repeating it returns the same operation.",
	}, {
		Name: "continue", Roles: services, Routes: []string{"POST /v1/operations/{id}/continue"}, Handler: handle((*Service).proceed),
		Summary: "Go on with a payment after the shopper has acted.",
	}, {
		Name: "subscribe", Roles: services, Routes: []string{"POST /v1/subscriptions"}, Handler: handle((*Service).subscribe),
		Summary: "Create a durable NATS consumer of a feed, unless it exists.",
	}, {
		Name: "get", Roles: everyone, Routes: []string{"GET /v1/operations/{id}"}, Handler: handle((*Service).get),
		Summary: "Return an operation.",
	}, {
		Name: "order", Roles: everyone, Routes: []string{"GET /v1/orders"}, Handler: handle((*Service).order),
		Summary: "Return an order: its operations, totals and fulfilment, now or as they were known earlier.",
	}, {
		Name: "history", Roles: everyone, Routes: []string{"GET /v1/operations/{id}/history", "GET /v1/orders/history"}, Handler: handle((*Service).history),
		Summary: "Return a page of the events of an operation, or of a whole order.",
	}, {
		Name: "list", Roles: everyone, Routes: []string{"GET /v1/operations"}, Handler: handle((*Service).list),
		Summary: "Return a page of the open operations.",
	}, {
		Name: "recovery", Roles: everyone, Routes: []string{"GET /v1/recovery"}, Handler: handle((*Service).recovery),
		Summary: "Say what a loss of records has left in doubt, and what to do next.",
	}, {
		Name: "salvage", Roles: operators, Routes: []string{"POST /v1/orders/salvage"}, Handler: handle((*Service).salvage),
		Summary: "Bring a quarantined order back without a copy of its records. Two operators must each ask.",
	}, {
		Name: "end_recovery", Roles: operators, Routes: []string{"POST /v1/accounts/{account}/end_recovery"}, Handler: handle((*Service).endRecovery),
		Summary: "End an account's recovery without the provider's evidence. Two operators must each ask.",
	}, {
		Name: "status", Roles: everyone, Routes: []string{"GET /v1/status"}, Handler: handle((*Service).status), Urgent: true,
		Summary: "Say whether each account is up, down or paused, with the cause and the work that waits.",
	}, {
		Name: "whoami", Roles: everyone, Routes: []string{"GET /v1/whoami"}, Handler: handle((*Service).whoami),
		Summary: "Return the name under which the caller's requests are recorded, and which ledger this is.",
	}, {
		Name: "refresh", Roles: allButReader, Routes: []string{"POST /v1/operations/{id}/refresh"}, Handler: handle((*Service).refresh),
		Summary: "Ask the provider where an operation stands. This moves no money.",
	}, {
		Name: "resend", Roles: operators, Routes: []string{"POST /v1/operations/{id}/resend"}, Handler: handle((*Service).resend), MoneyOut: true,
		Summary: "Send an unknown operation once more, under the same key.",
	}, {
		Name: "resolve", Roles: operators, Routes: []string{"POST /v1/operations/{id}/resolve"}, Handler: handle((*Service).resolve), MoneyOut: true,
		Summary: "Record a person's verdict on an operation.",
	}, {
		Name: "pause", Roles: operators, Routes: []string{"POST /v1/accounts/{account}/pause"}, Handler: handle((*Service).pause), Urgent: true,
		Summary: "Stop sending to an account's provider.",
	}, {
		Name: "resume", Roles: operators, Routes: []string{"POST /v1/accounts/{account}/resume"}, Handler: handle((*Service).resume), Urgent: true,
		Summary: "Lift an account's pause. During a recovery it takes two operators.",
	}, {
		Name: "repin", Roles: operators, Routes: []string{"POST /v1/accounts/{account}/repin"}, Handler: handle((*Service).repin),
		Summary: "Let an account's name stand for another provider account. It takes two operators.",
	}, {
		Name: "archive", Roles: operators, Routes: []string{"POST /v1/archive"}, Handler: handle((*Service).archive), Takes: time.Hour,
		Summary: "Close the log's current segment, and copy it to the archive now.",
	}, {
		Name: "import", Roles: operators, Routes: []string{"POST /v1/accounts/{account}/import"}, Handler: handle((*Service).importReport), Takes: time.Hour,
		Summary: "Take one step of importing a provider's report. The command ledger import takes them all.",
	}, {
		Name: "adopt", Roles: []Role{RoleService, RoleOperator}, Routes: []string{"POST /v1/adoptions"}, Handler: handle((*Service).adopt),
		Summary: "Make an existing payment an order's own. Repeating it returns the same operation.",
	}, {
		Name: "withdraw_adoption", Roles: operators, Routes: []string{"POST /v1/operations/{id}/withdraw_adoption"}, Handler: handle((*Service).withdrawAdoption),
		Summary: "Take back a stated adoption that the provider has not confirmed, and free its order and its provider reference.",
	}, {
		Name: "explain", Roles: operators, Routes: []string{"POST /v1/breaks/{id}/explain", "POST /v1/breaks/explain"}, Handler: handle((*Service).explain),
		Summary: "Close one or many reconciliation breaks with a reason.",
	}}
}

// Verbs lists the verbs' names, sorted.
func Verbs() []string {
	var names []string
	for _, verb := range Table() {
		names = append(names, verb.Name)
	}
	slices.Sort(names)
	return names
}

// Handler serves a verb, whatever carried its request.
type Handler struct {
	// Request and Reply are the structs that give the JSON its form.
	Request, Reply reflect.Type
	serve          func(s *Service, ctx context.Context, caller ledger.Caller, data []byte) (any, error)
}

// handle calls a method only with a request that request.Decode has accepted.
func handle[Request, Reply any](method func(*Service, context.Context, ledger.Caller, Request) (Reply, error)) Handler {
	return Handler{
		Request: reflect.TypeFor[Request](), Reply: reflect.TypeFor[Reply](),
		serve: func(s *Service, ctx context.Context, caller ledger.Caller, data []byte) (any, error) {
			decoded, err := request.Decode[Request](data)
			if err != nil {
				return nil, err
			}
			return method(s, ctx, caller, decoded)
		},
	}
}
