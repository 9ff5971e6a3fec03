package marks

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// OtherCleaner is what an object or a Namespace tells another cleaner to keep. It is comparable, and zero if that is nothing.
type OtherCleaner struct{}

// ReadOtherCleaner takes the object's labels and annotations, which the caller has at hand.
func ReadOtherCleaner(_ metav1.Object, _, _ map[string]string) OtherCleaner { return OtherCleaner{} }
