// Package archiveapi is the aggregated API through which a tenant reads the archive: its names, its types and its server.
package archiveapi

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/informers"
)

// Resource is archive.ttlgc.dev/v1's one resource.
func Resource() informers.Resource {
	return informers.Resource{
		GroupVersionResource: schema.GroupVersionResource{Group: "archive.ttlgc.dev", Version: "v1", Resource: "records"},
		Kind:                 "Record", Namespaced: true,
	}
}

// These are the subresources of a record.
const (
	LogSubresource    = "log"
	ForgetSubresource = "forget"
)

// These are the fields that a list can select by, and the parameters of a list beyond the usual ones.
const (
	ResourceField = "spec.resource"
	NameField     = "spec.name"
	OutcomeField  = "spec.outcome"
	UIDField      = "spec.uid" // Its start is enough.

	SchedulerResourceField  = "spec.scheduler.resource"
	SchedulerNameField      = "spec.scheduler.name"
	DescendantResourceField = "spec.objects.resource"
	DescendantNameField     = "spec.objects.name"

	SinceParameter  = "finishedSince" // It takes an RFC 3339 time, and so does the next.
	BeforeParameter = "finishedBefore"
)

// LargestPage is how many records a list gives at most, whatever its limit.
const LargestPage = 500

// PagePatience is how long a page is searched for before it is given as it is.
const PagePatience = 3 * time.Second

// Record is one run. Its name is the run's ID.
type Record struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              archive.Run `json:"spec"`
}

// List is a page of records, the newest first.
type List struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Record `json:"items"`
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: Resource().GroupVersion().String(), Kind: kind}
}

func recordOf(run archive.Run) Record {
	return Record{
		TypeMeta:   typeOf(Resource().Kind),
		ObjectMeta: metav1.ObjectMeta{Name: run.ID, Namespace: run.Namespace, CreationTimestamp: metav1.NewTime(run.SavedAt)},
		Spec:       run,
	}
}
