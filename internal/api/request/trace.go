package request

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
)

// Trace returns a caller's W3C traceparent in normal form, or nothing if it is not one.
func Trace(traceparent string) string {
	if traceparent == "" {
		return ""
	}
	var format propagation.TraceContext
	normal := propagation.MapCarrier{}
	format.Inject(format.Extract(context.Background(), propagation.MapCarrier{"traceparent": traceparent}), normal)
	return normal["traceparent"]
}
