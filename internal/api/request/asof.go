package request

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// AsOf is where a replay of the log stops: at a time or at a version. The zero value is the log's end.
type AsOf struct {
	Time    time.Time
	Version int
}

// AsOf reads the field as_of.
func (f *Fields) AsOf() AsOf {
	if !f.Has("as_of") {
		return AsOf{}
	}
	text := strings.Trim(string(f.values["as_of"]), `"`)
	if version, err := strconv.Atoi(text); err == nil && version > 0 {
		return AsOf{Version: version}
	}
	var at time.Time
	if json.Unmarshal(f.values["as_of"], &at) != nil {
		f.Refuse("as_of", `must be a version from 1, or a time with its zone such as "2026-03-01T12:00:00Z"`)
	}
	return AsOf{Time: at}
}
