// Package apitest calls the HTTP API in tests, and holds every exchange to the OpenAPI file that it serves.
package apitest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/require"
)

// Caller is one user of the API.
type Caller struct {
	t              testing.TB
	url            string
	user, password string
	document       *openapi3.T
	// routes has a pattern for each of the document's operations.
	routes *http.ServeMux
	// Succeeded has the pattern of each route that has answered 200. It is shared with the callers that As returns.
	Succeeded map[string]bool
}

// New returns a caller with no credentials.
func New(t testing.TB, url string) *Caller {
	t.Helper()
	c := &Caller{t: t, url: url, routes: http.NewServeMux(), Succeeded: map[string]bool{}}
	var err error
	c.document, err = openapi3.NewLoader().LoadFromData(c.Send(c.Request(http.MethodGet, "/v1/openapi.json", "")).Body)
	require.NoError(t, err)
	for path, item := range c.document.Paths.Map() {
		for method := range item.Operations() {
			c.routes.HandleFunc(method+" "+path, func(http.ResponseWriter, *http.Request) {})
		}
	}
	// The file lets replies gain fields. A test should notice one that it does not describe.
	for _, schema := range c.document.Components.Schemas {
		schema.Value.WithoutAdditionalProperties()
	}
	return c
}

// As returns another user.
func (c *Caller) As(user, password string) *Caller {
	other := *c
	other.user, other.password = user, password
	return &other
}

// Reply is the API's answer.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Request builds a request under the caller's credentials.
func (c *Caller) Request(method, target, body string) *http.Request {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+target, strings.NewReader(body))
	require.NoError(c.t, err)
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	return request
}

// Send checks nothing.
func (c *Caller) Send(request *http.Request) Reply {
	c.t.Helper()
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return Reply{response.StatusCode, response.Header, body}
}

// Call sends a request to a route, given as "GET /v1/whoami". The reply must
// fit the OpenAPI file, and so must a request that succeeds.
func (c *Caller) Call(route, body string) Reply {
	c.t.Helper()
	method, target, _ := strings.Cut(route, " ")
	reply := c.Send(c.Request(method, target, body))

	request := c.Request(method, target, body)
	c.routes.ServeHTTP(httptest.NewRecorder(), request) // It fills in the pattern and the wildcards.
	require.NotEmpty(c.t, request.Pattern, "the OpenAPI file has no route for %s", route)
	_, path, _ := strings.Cut(request.Pattern, " ")
	item := c.document.Paths.Value(path)
	input := &openapi3filter.RequestValidationInput{
		Request: request, PathParams: map[string]string{},
		Route:   &routers.Route{Spec: c.document, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true},
	}
	for _, parameter := range input.Route.Operation.Parameters {
		input.PathParams[parameter.Value.Name] = request.PathValue(parameter.Value.Name)
	}
	if reply.Status == http.StatusOK {
		c.Succeeded[request.Pattern] = true
		require.NoError(c.t, openapi3filter.ValidateRequest(c.t.Context(), input), route)
		for name := range request.URL.Query() {
			require.NotNil(c.t, input.Route.Operation.Parameters.GetByInAndName("query", name), "%s has no parameter %s", route, name)
		}
	}
	require.NoError(c.t, openapi3filter.ValidateResponse(c.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: reply.Status, Header: reply.Header, Body: io.NopCloser(bytes.NewReader(reply.Body)), Options: input.Options,
	}), "%s answered %d %s", route, reply.Status, reply.Body)
	return reply
}

// OK is Call for a request that must succeed.
func OK[Answer any](c *Caller, route, body string) Answer {
	c.t.Helper()
	reply := c.Call(route, body)
	require.Equal(c.t, http.StatusOK, reply.Status, "%s: %s", route, reply.Body)
	var answer Answer
	require.NoError(c.t, json.Unmarshal(reply.Body, &answer))
	return answer
}
