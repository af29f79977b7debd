package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

const defaultSettleMargin = 14 * 24 * time.Hour

// ReportSettings are what an account's settings say of its reports, with every default applied.
type ReportSettings struct {
	// TimeZone is nil unless one is configured.
	TimeZone         *time.Location
	SettleMargin     time.Duration
	SettledElsewhere []events.Method
	// PullInterval is zero for an account that is not pulled.
	PullInterval time.Duration
}

func (a Account) reports(provider providers.Provider, zone *time.Location) ReportSettings {
	settings := ReportSettings{
		TimeZone: zone, SettleMargin: cmp.Or(a.SettleMargin.Duration, defaultSettleMargin), SettledElsewhere: provider.Reports().SettledElsewhere,
	}
	if a.SettledElsewhere != nil {
		settings.SettledElsewhere = nil
		for _, method := range a.SettledElsewhere {
			for name := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(method, ",", " "))) {
				settings.SettledElsewhere = append(settings.SettledElsewhere, events.Method(name))
			}
		}
		slices.Sort(settings.SettledElsewhere)
	}
	if a.Pull == nil || *a.Pull {
		settings.PullInterval = cmp.Or(a.PullInterval.Duration, time.Hour)
	}
	return settings
}
