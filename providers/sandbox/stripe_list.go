package sandbox

import (
	"cmp"
	"net/http"
	"slices"
	"sort"
	"strconv"
)

type identified interface{ identify() *identity }

type listView[V any] struct {
	Object  string `json:"object"`
	Data    []*V   `json:"data"`
	HasMore bool   `json:"has_more"`
}

// position bisects items, which are in order of creation and so of id.
func position[T identified](items []T, id string) (int, bool) {
	return slices.BinarySearchFunc(items, id, func(item T, id string) int { return cmp.Compare(item.identify().id, id) })
}

func find[T identified](items []T, id string) (item T, ok bool) {
	if i, ok := position(items, id); ok {
		return items[i], true
	}
	return item, false
}

func (a *stripeAccount) pageSize(r *stripeRequest) (size int, ok bool) {
	size, err := strconv.Atoi(cmp.Or(r.form.Get("limit"), "10"))
	return min(size, cmp.Or(a.s.behavior.StripePageSize, size)), err == nil && size >= 1 && size <= 100
}

func invalidLimit() reply {
	return invalidParameter("parameter_invalid_integer", "limit", "The limit must be between 1 and 100.")
}

// list answers with one page, newest first. An item whose view is nil is left out.
func list[T identified, V any](a *stripeAccount, r *stripeRequest, items []T, view func(T) *V) reply {
	size, ok := a.pageSize(r)
	if !ok {
		return invalidLimit()
	}
	low, high, badParam := window(r, items)
	if badParam != "" {
		return invalidParameter("", badParam, "Invalid "+badParam+".")
	}
	next, step := high-1, -1
	if r.form.Has("ending_before") {
		next, step = low, 1
	}
	page := listView[V]{Object: "list", Data: []*V{}}
	for ; next >= low && next < high && !page.HasMore; next += step {
		switch item := view(items[next]); {
		case item == nil:
		case len(page.Data) == size:
			page.HasMore = true
		default:
			page.Data = append(page.Data, item)
		}
	}
	if step > 0 {
		slices.Reverse(page.Data)
	}
	return jsonReply(http.StatusOK, page)
}

// window narrows items by the cursors and the created filters, or names the parameter that is wrong.
func window[T identified](r *stripeRequest, items []T) (low, high int, badParam string) {
	high = len(items)
	for _, bound := range []struct {
		name  string
		shift int64
		upper bool
	}{{"created[gte]", 0, false}, {"created[gt]", 1, false}, {"created[lt]", 0, true}, {"created[lte]", 1, true}} {
		if !r.form.Has(bound.name) {
			continue
		}
		seconds, err := strconv.ParseInt(r.form.Get(bound.name), 10, 63)
		if err != nil {
			return 0, 0, bound.name
		}
		i := sort.Search(len(items), func(i int) bool { return items[i].identify().created.Unix() >= seconds+bound.shift })
		if bound.upper {
			high = min(high, i)
		} else {
			low = max(low, i)
		}
	}
	for _, cursor := range []string{"starting_after", "ending_before"} {
		switch i, found := position(items, r.form.Get(cursor)); {
		case !r.form.Has(cursor):
		case !found:
			return 0, 0, cursor
		case cursor == "starting_after":
			high = min(high, i)
		default:
			low = max(low, i+1)
		}
	}
	return low, high, ""
}
