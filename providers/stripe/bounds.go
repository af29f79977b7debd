package stripe

import (
	"encoding/json"

	"github.com/opledger/opledger/events"
)

const (
	// marksMax is twice the number of keys that Stripe allows in metadata.
	marksMax = 100
	// findingsBytesMax holds a thousand refunds, and leaves their record room for what is concluded from them.
	findingsBytesMax = 256 << 10
	// listTextMax bounds the text that is kept of a list's objects while its next page is read.
	listTextMax = 512 << 10
)

// storable cuts an answer that no record could hold. What is left is true, but not the whole truth.
func storable(answer events.StatusQueried) events.StatusQueried {
	bytes := 0
	for i, finding := range answer.Findings {
		if bytes += encodedSize(finding); bytes > findingsBytesMax {
			return events.StatusQueried{Result: events.QueryFailed, Rule: "stripe.too_many_findings", Findings: answer.Findings[:i]}
		}
	}
	return answer
}

// slim drops the caller's own metadata from a page's objects, and returns the size of the text that they keep.
func slim(objects []object) (bytes int) {
	empty := encodedSize(object{})
	for i := range objects {
		kept := map[string]string{}
		for key, value := range objects[i].Metadata {
			if key == metadataOperation || value == captureMark {
				kept[key] = value
			}
		}
		objects[i].Metadata = kept
		bytes += encodedSize(objects[i]) - empty
	}
	return bytes
}

func encodedSize[Value any](value Value) int {
	encoded, _ := json.Marshal(value) // What does not encode is refused where it is stored.
	return len(encoded)
}
