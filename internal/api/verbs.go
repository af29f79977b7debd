package api

import (
	"maps"
	"slices"
)

// Verbs lists the API's verbs.
func Verbs() []string { return slices.Sorted(maps.Keys(new(Service).verbs())) }
