// Package records forwards to archiveapi.
package records

import "github.com/ttlgc/ttlgc/cmd/internal/archiveapi"

type (
	Record = archiveapi.Record
	List   = archiveapi.List
)

var Resource = archiveapi.Resource

const (
	ResourceField      = archiveapi.ResourceField
	NameField          = archiveapi.NameField
	OutcomeField       = archiveapi.OutcomeField
	UIDField           = archiveapi.UIDField
	SinceParameter     = archiveapi.SinceParameter
	PodParameter       = archiveapi.PodParameter
	ContainerParameter = archiveapi.ContainerParameter
	PreviousParameter  = archiveapi.PreviousParameter
	LargestPage        = archiveapi.LargestPage
)
