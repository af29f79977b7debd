package httpapi

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/api"
	"github.com/opledger/opledger/internal/api/request"
)

var update = flag.Bool("update", false, "write openapi.json")

func TestTheOpenAPIFileIsCurrent(t *testing.T) {
	described := Describe(t)
	if *update {
		require.NoError(t, os.WriteFile("openapi.json", described, 0o644))
	} else if string(described) != string(OpenAPI) {
		t.Fatal("a verb, a request or a reply has changed: run make openapi")
	}
}

// Describe returns the OpenAPI file that the table of verbs and the comments on its types make.
func Describe(t *testing.T) []byte {
	t.Helper()
	s := newSchemas(t)
	document := &openapi3.T{
		OpenAPI: "3.0.3", Paths: openapi3.NewPaths(),
		Info: &openapi3.Info{Title: "opledger", Version: api.Version, Description: "The ledger of payment operations. " +
			"Every request is safe to repeat. Replies may gain fields, and enumerations may gain values."},
		Components: &openapi3.Components{Schemas: s.named, Responses: refusals(s), SecuritySchemes: openapi3.SecuritySchemes{
			"user":  {Value: &openapi3.SecurityScheme{Type: "http", Scheme: "basic", Description: "A NATS user and its password."}},
			"token": {Value: &openapi3.SecurityScheme{Type: "http", Scheme: "bearer", Description: "A NATS user's bearer JWT, for a server in operator mode."}},
		}},
		Security: openapi3.SecurityRequirements{{"user": {}}, {"token": {}}},
	}
	for _, verb := range api.Table() {
		for i, route := range verb.Routes {
			method, path, _ := strings.Cut(route, " ")
			operation := describeRoute(s, &verb, method, path)
			if i > 0 {
				operation.OperationID += strconv.Itoa(i + 1)
			}
			for status := range document.Components.Responses {
				operation.Responses.Set(statusNamed[status], &openapi3.ResponseRef{Ref: "#/components/responses/" + status})
			}
			document.AddOperation(path, method, operation)
		}
	}
	document.AddOperation("/v1/openapi.json", http.MethodGet, &openapi3.Operation{
		OperationID: "openapi", Summary: "Return this file.", Security: &openapi3.SecurityRequirements{},
		Responses: success(openapi3.NewObjectSchema().NewRef()),
	})
	text, err := json.MarshalIndent(document, "", "  ")
	require.NoError(t, err)
	loaded, err := openapi3.NewLoader().LoadFromData(text)
	require.NoError(t, err)
	require.NoError(t, loaded.Validate(t.Context()))
	return append(text, '\n')
}

func success(schema *openapi3.SchemaRef) *openapi3.Responses {
	response := openapi3.NewResponse().WithDescription("The verb's reply.").WithJSONSchemaRef(schema)
	return openapi3.NewResponses(openapi3.WithName("200", response))
}

func describeRoute(s *schemas, verb *api.Verb, method, path string) *openapi3.Operation {
	roles := make([]string, len(verb.Roles))
	for i, role := range verb.Roles {
		roles[i] = string(role)
	}
	operation := &openapi3.Operation{
		OperationID: verb.Name, Summary: verb.Summary, Responses: success(s.of(verb.Reply)),
		Description: fmt.Sprintf("The verb `%s`. Roles: %s.", verb.Name, strings.Join(roles, ", ")),
	}
	body := openapi3.NewObjectSchema().WithoutAdditionalProperties()
	for _, member := range request.Members(verb.Request) {
		schema := s.ofRequest(verb.Request, member)
		switch {
		case schema == nil:
		case slices.Contains(regexp.MustCompile(`\{\w+\}`).FindAllString(path, -1), "{"+member.Name+"}"):
			operation.AddParameter(parameter(openapi3.NewPathParameter(member.Name), schema))
		case method == http.MethodGet:
			operation.AddParameter(parameter(openapi3.NewQueryParameter(member.Name).WithRequired(member.Required), schema))
		default:
			if body.WithPropertyRef(member.Name, schema); member.Required {
				body.Required = append(body.Required, member.Name)
			}
		}
	}
	if len(body.Properties) > 0 {
		operation.RequestBody = &openapi3.RequestBodyRef{Value: openapi3.NewRequestBody().WithJSONSchema(body).WithRequired(len(body.Required) > 0)}
	}
	return operation
}

func parameter(p *openapi3.Parameter, schema *openapi3.SchemaRef) *openapi3.Parameter {
	p.Description, schema.Value.Description = schema.Value.Description, ""
	p.Schema = schema
	return p
}

var statusNamed = map[string]string{
	"InvalidRequest": "400", "NotSignedIn": "401", "Forbidden": "403", "NotFound": "404", "Conflict": "409", "TooLarge": "413",
	"Overloaded": "429", "Unavailable": "503",
}

func refusals(s *schemas) openapi3.ResponseBodies {
	s.named["Refusal"] = &openapi3.SchemaRef{Value: openapi3.NewObjectSchema().WithPropertyRef("error", schemaFor[client.Error](s)).WithRequired([]string{"error"})}
	responses := openapi3.ResponseBodies{}
	for name, description := range map[string]string{
		"InvalidRequest": "`invalid_request`: the field is malformed, unknown or out of range. Nothing was recorded.",
		"NotSignedIn":    "`forbidden`: the credentials are missing or wrong.",
		"Forbidden":      "`forbidden`: the user may not do this.",
		"NotFound":       "`not_found`.",
		"Conflict":       "`parameters_changed`, `not_supersedable`, `amount_exceeded` or `invalid_state`: the request conflicts with what is recorded.",
		"TooLarge":       "`invalid_request`: the body is larger than 1 MiB.",
		"Overloaded":     "`overloaded`: repeat the same request later.",
		"Unavailable":    "`unavailable`: repeat the same request later. It may have been recorded.",
	} {
		response := openapi3.NewResponse().WithDescription(description).WithJSONSchemaRef(componentRef("Refusal"))
		if name == "Overloaded" || name == "Unavailable" {
			response.Headers = openapi3.Headers{"Retry-After": {Value: &openapi3.Header{Parameter: openapi3.Parameter{
				Description: "Seconds.", Required: true, Schema: openapi3.NewIntegerSchema().NewRef(),
			}}}}
		}
		responses[name] = &openapi3.ResponseRef{Value: response}
	}
	return responses
}
