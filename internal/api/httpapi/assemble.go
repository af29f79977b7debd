package httpapi

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/api"
	"github.com/opledger/opledger/internal/api/request"
)

// unquoted is a parameter that JSON would not quote.
var unquoted = regexp.MustCompile(`^(?:true|false|-?(?:0|[1-9]\d*))$`)

// assemble makes a verb's request of the body, the query and the path's wildcards.
// It leaves every check to the verb, which so refuses alike over NATS and HTTP.
func assemble(r *http.Request, verb *api.Verb, body []byte) ([]byte, error) {
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, &client.Error{Code: client.ErrInvalidRequest, Field: "request", Message: "the query is not percent-encoded"}
	}
	scalar := map[string]bool{}
	for _, member := range request.Members(verb.Request) {
		if value := r.PathValue(member.Name); value != "" {
			parameters.Add(member.Name, value)
		}
		scalar[member.Name] = member.Field.Type.Kind() != reflect.String
	}
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))); len(body) == 0 {
		body = []byte("{}")
	}
	var inBody map[string]json.RawMessage
	if isObject := len(parameters) > 0 && json.Unmarshal(body, &inBody) == nil && inBody != nil; !isObject {
		return body, nil
	}
	var members [][]byte
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		for _, value := range parameters[name] {
			encoded := quote(value)
			if scalar[name] && unquoted.MatchString(value) {
				encoded = []byte(value)
			}
			// The body may repeat a parameter. If it differs, the verb refuses a field that is given twice.
			if !bytes.Equal(inBody[name], encoded) {
				members = append(members, slices.Concat(quote(name), []byte(":"), encoded))
			}
		}
	}
	if len(inBody) > 0 {
		members = append(members, body[1:len(body)-1])
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
}
