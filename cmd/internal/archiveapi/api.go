// Package archiveapi is the aggregated API through which a tenant reads the archive: its names, its types and its server.
package archiveapi

import (
	"crypto/sha256"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/record"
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
	IDField        = "metadata.name"
	NamespaceField = "metadata.namespace"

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
	// RunLabelsParameter is a label selector on spec.labels, which has those too that metadata.labels leaves out.
	RunLabelsParameter = "runLabelSelector"
)

// Level rises when lists learn a parameter. A server disregards those that it does not know, and this is how a client can tell.
const Level = 1

// NoNamespace starts the warning of a list that is empty because its Namespace does not exist.
const NoNamespace = "there is no Namespace "

// LargestPage is how many records a list with a limit gives at most.
const LargestPage = 500

// PagePatience is how long a page is searched for before it is given as it is.
const PagePatience = 3 * time.Second

// Record is one run. Its name is the run's ID.
type Record struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              record.Run `json:"spec"`
}

// List is a page of records, the newest first.
type List struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Level           int      `json:"level,omitempty"`
	Items           []Record `json:"items"`
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: Resource().GroupVersion().String(), Kind: kind}
}

func recordOf(run record.Run) Record {
	return Record{
		TypeMeta: typeOf(Resource().Kind),
		ObjectMeta: metav1.ObjectMeta{
			Name: run.ID, Namespace: run.Namespace, UID: uidOf(run), CreationTimestamp: metav1.NewTime(run.SavedAt),
			Labels: publicLabels(run.Labels),
		},
		Spec: run,
	}
}

// uidOf is the same for each revision and on each replica. It is not the run's own, since tools tell objects apart by their UIDs alone.
func uidOf(run record.Run) types.UID {
	sum := sha256.Sum256([]byte(run.NamespaceUID + "/" + run.ID))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80 // These bits mark a UUID of version 8.
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
}
