package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/apitest"
	"github.com/opledger/opledger/test/ledgertest"
)

const (
	natsConf = "../../../nats.conf"
	someID   = "op_5f_0123456789abcdef0123456789abcdef"
)

func passwordOf(user string) string { return "test-" + user }

func TestMain(m *testing.M) {
	conf, err := os.ReadFile(natsConf)
	if err != nil {
		panic(err)
	}
	for _, variable := range regexp.MustCompile(`(\w+)_NATS_PASSWORD`).FindAllStringSubmatch(string(conf), -1) {
		if err := os.Setenv(variable[0], passwordOf(strings.ToLower(variable[1]))); err != nil {
			panic(err)
		}
	}
	m.Run()
}

type ledger struct {
	*ledgertest.Rig
	http *apitest.Caller
}

func start(t *testing.T, settings ...func(*config.Config)) ledger {
	t.Helper()
	t.Parallel()
	rig := ledgertest.New(t, append(settings, func(c *config.Config) { c.API.Listen = demo.AnyPort })...)
	return ledger{rig, apitest.New(t, rig.Server.APIURL())}
}

func withUsers(c *config.Config) {
	c.NATS.ConfigFile, c.NATS.User, c.NATS.Password = natsConf, "service", passwordOf("service")
}

func (l ledger) as(user string) *apitest.Caller { return l.http.As(user, passwordOf(user)) }

func payment(order, more string) string {
	return fmt.Sprintf(`{"order_id":%q,"type":"payment","account":"stripe-main","amount":4200,"currency":"EUR","wait":"45s"%s}`, order, more)
}

const byCard = `,"payment_method":"pm_card"`

func refusal(t *testing.T, reply apitest.Reply, status int, code client.Code) client.Error {
	t.Helper()
	require.Equal(t, status, reply.Status, string(reply.Body))
	require.Equal(t, "application/json", reply.Header.Get("Content-Type"))
	var body struct{ Error client.Error }
	require.NoError(t, json.Unmarshal(reply.Body, &body))
	require.Equal(t, code, body.Error.Code)
	return body.Error
}

var operation = apitest.OK[client.Operation]

func TestAPaymentsLifeFitsTheOpenAPIFile(t *testing.T) {
	l := start(t, withUsers)
	service, operator := l.as("service"), l.as("operator1")
	const order = "注文 1/2?&+%"
	paid := operation(service, "POST /v1/operations", payment(order, byCard))
	require.Equal(t, events.StateSucceeded, paid.State)
	assert.Equal(t, paid.ID, operation(service, "POST /v1/operations", payment(order, byCard)).ID)
	assert.Equal(t, 1, l.Charges(paid.ID))
	at := "/v1/operations/" + string(paid.ID)
	assert.Equal(t, paid.ID, operation(service, "GET "+at, "").ID)
	operation(service, "POST "+at+"/refresh", "")
	assert.NotNil(t, apitest.OK[client.Order](service, "GET /v1/orders?order_id="+url.QueryEscape(order), "").Fulfilment)
	page := apitest.OK[client.History](service, "GET "+at+"/history?after=1&limit=2", "")
	assert.Equal(t, []int{2, 3}, []int{page.Events[0].Version, page.Next})
	assert.Len(t, apitest.OK[client.History](service, "GET "+at+"/history?as_of=4", "").Events, 4)
	assert.Empty(t, apitest.OK[client.History](service, "GET "+at+"/history?as_of=2001-01-01T00:00:00Z", "").Events)

	waiting := operation(service, "POST /v1/operations", payment("3ds", `,"payment_method":"pm_3ds"`))
	assert.NotEmpty(t, waiting.NextAction)
	assert.Empty(t, operation(l.as("support"), "GET /v1/operations/"+string(waiting.ID), "").NextAction)
	operation(service, "POST /v1/operations/"+string(waiting.ID)+"/continue", `{"wait":"0s"}`)

	l.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: sandbox.DisconnectAfter, Times: 4})
	lost := operation(service, "POST /v1/operations", payment("lost", byCard))
	require.Equal(t, events.StateUnknown, lost.State)
	apitest.OK[struct{}](operator, "GET /v1/operations?state=unknown&limit=5", "")
	operation(operator, "POST /v1/operations/"+string(lost.ID)+"/resend", `{"reason":"try again","wait":"45s"}`)
	operation(operator, "POST /v1/operations/"+string(lost.ID)+"/resolve", `{"outcome":"charged","reason":"seen","evidence":"the dashboard"}`)
	history := apitest.OK[client.History](operator, "GET /v1/operations/"+string(lost.ID)+"/history", "").Events
	assert.EqualValues(t, "service", history[0].Actor)
	assert.EqualValues(t, "operator1", history[len(history)-1].Actor)

	apitest.OK[struct{}](operator, "POST /v1/accounts/stripe-main/pause", `{"reason":"an incident"}`)
	apitest.OK[struct{}](operator, "POST /v1/accounts/stripe-main/resume", `{"reason":"it is over"}`)
	apitest.OK[struct{}](operator, "POST /v1/accounts/stripe-main/import", `{"step":"describe"}`)
	apitest.OK[struct{}](service, "POST /v1/subscriptions", `{"feed":"outcomes","name":"crm"}`)
}

func TestEachRouteHasTheRightsOfItsVerb(t *testing.T) {
	l := start(t, withUsers)
	users := map[string]api.Role{"service": api.RoleService, "support": api.RoleSupport, "operator2": api.RoleOperator, "auditor": api.RoleReader}
	for _, verb := range api.Table() {
		for _, route := range verb.Routes {
			route = strings.ReplaceAll(route, "{id}", someID)
			route = regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "stripe-main")
			for user, role := range users {
				reply := l.as(user).Call(route, "")
				assert.Equal(t, !slices.Contains(verb.Roles, role), reply.Status == http.StatusForbidden, "%s, %s: %s", user, route, reply.Body)
				assert.Less(t, reply.Status, http.StatusInternalServerError, "%s, %s: %s", user, route, reply.Body)
			}
			assert.NotEmpty(t, refusal(t, l.http.Call(route, ""), http.StatusUnauthorized, client.ErrForbidden).Message)
		}
	}
}

func TestRefusalsAreThoseOfNATS(t *testing.T) {
	l := start(t)
	paid := operation(l.http, "POST /v1/operations", payment("A", byCard))
	for body, status := range map[string]int{
		payment("A", `,"payment_method":"pm_other"`):                     http.StatusConflict,
		payment("A", byCard+`,"supersedes":"`+string(paid.ID)+`"`):       http.StatusConflict,
		`{"order_id":"A","type":"refund","reference":"r","amount":4201}`: http.StatusConflict,
		payment("B", `,"amont":1`):                                       http.StatusBadRequest,
		payment("B", `,"payment_method":"4242424242424242"`):             http.StatusBadRequest,
		payment("B", `,"customer":"`+strings.Repeat("x", 70_000)+`"`):    http.StatusBadRequest,
		`{"order_id":`: http.StatusBadRequest,
		`[]`:           http.StatusBadRequest,
	} {
		overNATS, err := l.Conn.Request("ledger.api.submit", []byte(body), ledgertest.Patience)
		require.NoError(t, err)
		reply := l.http.Call("POST /v1/operations", body)
		assert.Equal(t, status, reply.Status, "%.80s", body)
		assert.JSONEq(t, string(overNATS.Data), string(reply.Body))
	}
	refusal(t, l.http.Call("GET /v1/operations/"+someID, ""), http.StatusNotFound, client.ErrNotFound)
	refusal(t, l.http.Call("POST /v1/operations", strings.Repeat(" ", 1<<20+1)), http.StatusRequestEntityTooLarge, client.ErrInvalidRequest)
	assert.Equal(t, 1, l.Sandbox.Totals().Charges)
}

func TestPathQueryAndBodyMakeOneRequest(t *testing.T) {
	l := start(t)
	id := string(operation(l.http, "POST /v1/operations", payment("007", byCard)).ID)
	send := func(method, target, body string) apitest.Reply {
		return l.http.Send(l.http.Request(method, target, body))
	}
	assert.Equal(t, http.StatusOK, send(http.MethodGet, "/v1/orders?order_id=007", "").Status, "digits stay text")
	assert.Equal(t, http.StatusOK, send(http.MethodPost, "/v1/operations/"+id+"/continue?wait=0s", "\uFEFF{ \"id\": \""+id+"\" }\r\n").Status)
	for field, reply := range map[string]apitest.Reply{
		"id":       send(http.MethodPost, "/v1/operations/"+id+"/refresh", `{"id":"`+someID+`"}`),
		"order_id": send(http.MethodGet, "/v1/orders?order_id=007&order_id=008", ""),
		"order":    send(http.MethodGet, "/v1/orders?order=007", ""),
		"limit":    send(http.MethodGet, "/v1/operations/"+id+`/history?limit=1,"after":2`, ""),
		"request":  send(http.MethodGet, "/v1/orders?order_id=%zz", ""),
	} {
		assert.Equal(t, field, refusal(t, reply, http.StatusBadRequest, client.ErrInvalidRequest).Field)
	}
	refusal(t, send(http.MethodGet, "/v1/nothing", ""), http.StatusNotFound, client.ErrNotFound)
	wrong := send(http.MethodGet, "/v1/operations/"+id+"/refresh", "")
	refusal(t, wrong, http.StatusMethodNotAllowed, client.ErrInvalidRequest)
	assert.Equal(t, http.MethodPost, wrong.Header.Get("Allow"))
}

func TestATraceReachesTheLog(t *testing.T) {
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	l := start(t)
	request := l.http.Request(http.MethodPost, "/v1/operations", payment("A", byCard))
	request.Header.Set("Traceparent", trace)
	var op client.Operation
	require.NoError(t, json.Unmarshal(l.http.Send(request).Body, &op))
	js, err := l.Conn.JetStream()
	require.NoError(t, err)
	record, err := js.GetLastMsg("LEDGER", "ledger.events.*."+string(op.ID))
	require.NoError(t, err)
	assert.Contains(t, string(record.Data), trace)
}

func TestTheAPIIsOffUnlessAskedForAndNeverOnTheWebhookPort(t *testing.T) {
	t.Parallel()
	rig := ledgertest.New(t)
	assert.Empty(t, rig.Server.APIURL())
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, rig.Server.HTTPURL()+"/v1/whoami", nil)
	require.NoError(t, err)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	assert.Equal(t, http.StatusNotFound, reply.StatusCode)
}

func TestAShutdownAnswersThoseWhoWait(t *testing.T) {
	l := start(t)
	apitest.OK[struct{}](l.http, "POST /v1/accounts/stripe-main/pause", `{"reason":"an incident"}`)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		l.UntilState(l.OperationID("A", events.KindPayment, "", 0), events.StatePending)
		l.Stop()
	}()
	assert.Equal(t, events.StatePending, operation(l.http, "POST /v1/operations", payment("A", byCard)).State)
	<-stopped
}
