package api_test

import (
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/api"
	"github.com/opledger/opledger/internal/api/request"
)

// roles are those of the users in nats.conf who call the API.
var roles = map[string]api.Role{
	"service": api.RoleService, "support": api.RoleSupport, "operator1": api.RoleOperator, "operator2": api.RoleOperator,
	"auditor": api.RoleReader, "projector": api.RoleReader,
}

// password is every user's.
const password = "p4ssw0rd-of-a-test"

func TestMain(m *testing.M) {
	conf, err := os.ReadFile("../../nats.conf")
	if err != nil {
		panic(err)
	}
	for _, variable := range regexp.MustCompile(`\w+_NATS_PASSWORD`).FindAllString(string(conf), -1) {
		if err := os.Setenv(variable, password); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func TestNATSConfGivesEachRoleItsVerbs(t *testing.T) {
	conf, err := server.ProcessConfigFile("../../nats.conf")
	require.NoError(t, err)
	for _, user := range conf.Users {
		var want, have []string
		for _, verb := range api.Table() {
			if slices.Contains(verb.Roles, roles[user.Username]) {
				want = append(want, verb.Subject())
			}
			if verb.MoneyOut && roles[user.Username] == api.RoleOperator && slices.Contains(verb.Roles, api.RoleOperator) {
				want = append(want, verb.MoneyOutSubject())
			}
		}
		for _, subject := range user.Permissions.Publish.Allow {
			if server.SubjectsCollide(subject, "ledger.api.>") || server.SubjectsCollide(subject, "ledger.money_out.>") {
				have = append(have, subject)
			}
		}
		assert.ElementsMatch(t, want, have, "the verbs of %s in the table, then in nats.conf", user.Username)
	}
}

func TestEachVerbIsWhole(t *testing.T) {
	docs, err := os.ReadFile("../../docs/api.md")
	require.NoError(t, err)
	routes, err := os.ReadFile("../../docs/http.md")
	require.NoError(t, err)
	mux := http.NewServeMux()
	assert.Len(t, slices.Compact(api.Verbs()), len(api.Table()), "two verbs share a name")
	for _, verb := range api.Table() {
		t.Run(verb.Name, func(t *testing.T) {
			assert.NotEmpty(t, verb.Roles)
			assert.NotEmpty(t, verb.Routes)
			assert.NotEmpty(t, verb.Summary)
			assert.True(t, regexp.MustCompile("(?m)^\\|[^|]*`"+verb.Name+"`[^|]*\\|").Match(docs), "docs/api.md has no row for it")
			require.Equal(t, reflect.Struct, verb.Request.Kind())
			require.Equal(t, reflect.Struct, verb.Reply.Kind(), "a reply must be able to gain fields")
			fields := request.Members(verb.Request)
			for _, route := range verb.Routes {
				assert.Regexp(t, `^(GET|POST) /v1/`, route)
				assert.Contains(t, string(routes), "`"+route+"`", "docs/http.md has no row for it")
				assert.NotPanics(t, func() { mux.Handle(route, http.NotFoundHandler()) }, route)
				for _, wildcard := range regexp.MustCompile(`\{\w+\}`).FindAllString(route, -1) {
					name := strings.Trim(wildcard, "{}")
					assert.True(t, slices.ContainsFunc(fields, func(m request.Member) bool { return m.Name == name }), "the request has no field %s", name)
				}
			}
		})
	}
}
