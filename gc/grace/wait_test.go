package grace

import (
	"fmt"
	"testing"
)

func TestOneNamespaceTakesFewWaits(t *testing.T) {
	waits := Waits{}.filtered(nil)
	for i := range 2 * mostWaitsInNamespace {
		waits.open("ns", Origin{Rule: fmt.Sprint(i)}.key(), Wait{Namespace: 1})
	}
	if waits.count != mostWaitsInNamespace+1 || waits.of("ns", Origin{Rule: "39"}).Latest() != 1 ||
		waits.of("other", Origin{}).Latest() != 0 {
		t.Errorf("one namespace has taken %d waits", waits.count)
	}
}
