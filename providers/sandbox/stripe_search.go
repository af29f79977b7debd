package sandbox

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

type metadataPair struct{ key, value string }

type searchQuery struct {
	pairs  []metadataPair
	either bool // joined by OR
}

const quoted = `("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')`

var (
	searchClause = regexp.MustCompile(`^metadata\[` + quoted + `\]:` + quoted + `(?: +(AND|OR) +|$)`)
	searchEscape = regexp.MustCompile(`\\(.)`)
)

// parseSearch reads up to ten metadata clauses, joined by AND or by OR.
func parseSearch(text string) (query searchQuery, ok bool) {
	unquote := func(s string) string { return searchEscape.ReplaceAllString(s[1:len(s)-1], "$1") }
	joiner := ""
	for text != "" && len(query.pairs) < 10 {
		match := searchClause.FindStringSubmatch(text)
		if match == nil || joiner != "" && match[3] != "" && match[3] != joiner {
			break
		}
		query.pairs = append(query.pairs, metadataPair{unquote(match[1]), unquote(match[2])})
		if match[3] == "" {
			query.either = joiner == "OR"
			return query, true
		}
		joiner, text = match[3], text[len(match[0]):]
	}
	return searchQuery{}, false
}

// folded is the form in which a pair is indexed: Stripe's search ignores case.
func (m metadataPair) folded() metadataPair { return metadataPair{m.key, strings.ToLower(m.value)} }

func (a *stripeAccount) indexMetadata(p *payment, metadata map[string]string) {
	for key, value := range metadata {
		pair := metadataPair{key, value}.folded()
		a.byMetadata[pair] = append(a.byMetadata[pair], p)
	}
}

func (q searchQuery) matches(p *payment) bool {
	matched := 0
	for _, pair := range q.pairs {
		if strings.EqualFold(p.metadata[pair.key], pair.value) {
			matched++
		}
	}
	return matched == len(q.pairs) || q.either && matched > 0
}

// search returns the matches that the lagging index has reached, newest first.
func (a *stripeAccount) search(query searchQuery) []*payment {
	var found []*payment
	indexed := a.s.clock.now.Add(-a.s.behavior.SearchLag)
	for _, pair := range query.pairs {
		for _, p := range a.byMetadata[pair.folded()] {
			if !p.created.After(indexed) && query.matches(p) {
				found = append(found, p)
			}
		}
	}
	slices.SortFunc(found, func(p, q *payment) int { return cmp.Compare(q.id, p.id) })
	return slices.Compact(found)
}

type searchView struct {
	listView[intentView]
	NextPage nullable `json:"next_page"`
}

func (a *stripeAccount) searchIntents(r *stripeRequest) reply {
	query, ok := parseSearch(r.form.Get("query"))
	if !ok {
		return invalidParameter("", "query", `The sandbox searches by metadata["key"]:"value", joined by AND or by OR.`)
	}
	size, ok := a.pageSize(r)
	if !ok {
		return invalidLimit()
	}
	found := a.search(query)
	if r.form.Has("page") {
		start := slices.IndexFunc(found, func(p *payment) bool { return pageToken(p) == r.form.Get("page") })
		if start < 0 {
			return invalidParameter("", "page", "Invalid page.")
		}
		found = found[start:]
	}
	var page searchView
	page.Object, page.Data = "search_result", []*intentView{}
	if len(found) > size {
		page.HasMore, page.NextPage, found = true, nullable(pageToken(found[size])), found[:size]
	}
	for _, p := range found {
		page.Data = append(page.Data, a.expandIntent(p, r.expands("data.latest_charge")))
	}
	return jsonReply(http.StatusOK, page)
}

func pageToken(p *payment) string { return "page" + strings.TrimPrefix(p.id, "pi") }
