package config

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// PolicyStatus is the status of a RetentionPolicy. The chart's CRD mirrors it.
type PolicyStatus struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	Rules              int                `json:"rules"` // for a printer column
	Conditions         []metav1.Condition `json:"conditions"`
	// These are null while nothing waits, which removes them in a merge patch.
	InGrace   *int    `json:"inGrace"`
	GraceEnds *string `json:"graceEnds"`
}

// ReportedStatus is what of a policy's status can go out of date.
type ReportedStatus struct {
	Ready     metav1.Condition
	InGrace   int
	GraceEnds string
}

func readStatus(policy map[string]any) ReportedStatus {
	var status PolicyStatus
	fields, _ := policy["status"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status) != nil || len(status.Conditions) != 1 {
		return ReportedStatus{}
	}
	return ReportedStatus{status.Conditions[0], ptr.Deref(status.InGrace, 0), ptr.Deref(status.GraceEnds, "")}
}
