package sandbox

import (
	"encoding/json"
	"net/http"
	"time"
)

// thinEventView names its object, which the receiver must fetch.
type thinEventView struct {
	ID            string        `json:"id"`
	Object        string        `json:"object"`
	Type          string        `json:"type"`
	Livemode      bool          `json:"livemode"`
	Context       nullable      `json:"context"`
	Created       time.Time     `json:"created"`
	RelatedObject relatedObject `json:"related_object"`
}

type relatedObject struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	URL  string `json:"url"`
}

func (e *eventView[V]) thin() thinEventView {
	var named struct{ ID, Object string }
	_ = json.Unmarshal(mustJSON(e.Data.Object), &named) // Every view has both.
	return thinEventView{
		ID: e.ID, Object: "v2.core.event", Type: "v1." + e.Type, Livemode: e.Livemode, Context: nullable(e.Account), Created: time.Unix(e.Created, 0).UTC(),
		RelatedObject: relatedObject{ID: named.ID, Type: named.Object, URL: "/v1/" + named.Object + "s/" + named.ID},
	}
}

func (a *stripeAccount) getDispute(r *stripeRequest) reply {
	if m, ok := find(a.disputes, r.id); ok {
		return jsonReply(http.StatusOK, a.viewDispute(m))
	}
	return missing("dispute")
}
