package main

import (
	"fmt"
	"slices"
	"time"
)

type number interface{ ~int64 | ~float64 }

// median needs at least one value. Of an even count it is the mean of the middle two.
func median[T number](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func medianOf[T number](rounds []round, figure func(round) T) T {
	values := make([]T, len(rounds))
	for i, r := range rounds {
		values[i] = figure(r)
	}
	return median(values)
}

// percentile is by nearest rank, so it is a value that occurred. It sorts its argument.
func percentile(values []time.Duration, percent int) time.Duration {
	slices.Sort(values)
	return values[(len(values)*percent+99)/100-1]
}

func millis(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }
