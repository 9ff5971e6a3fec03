package view

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
)

// VolumeClaim is a PersistentVolumeClaim that goes with an object, in JSON output.
type VolumeClaim struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Size      string `json:"size,omitempty"`
	Scratch   bool   `json:"scratch,omitempty"`
	Owner     string `json:"owner"` // The deletion of this object takes the claim.

	ownerResource string
}

// VolumeClaimsOf returns the claims that go with the subjects. It names each once, and the scratch ones last.
func VolumeClaimsOf(subjects ...*snapshot.Subject) []VolumeClaim {
	all, seen := []VolumeClaim{}, map[types.NamespacedName]bool{}
	for _, one := range subjects {
		lasting, scratch := one.Cascade().VolumeClaims()
		for i, claim := range slices.Concat(lasting, scratch) {
			if name := (types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}); !seen[name] {
				seen[name] = true
				all = append(all, VolumeClaim{
					claim.Namespace, claim.Name, claim.Size, i >= len(lasting), one.String(), one.Object.Resource(),
				})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b VolumeClaim) int { return cmp.Compare(a.use(), b.use()) })
	return all
}

func (v VolumeClaim) use() string {
	if v.Scratch {
		return "scratch"
	}
	return "data"
}

// PrintVolumeClaims prints a table of claims, if there are any. Unless wide, it names only the first of many.
func PrintVolumeClaims(streams *cli.Streams, names *Names, claims []VolumeClaim, wide bool) error {
	if len(claims) == 0 {
		return nil
	}
	streams.Printf("")
	streams.Linef(cli.Due, "%s of %s in all would go with them:", cli.Count(len(claims), "PersistentVolumeClaim"), TotalSize(claims))
	columns := []cli.Column{
		{Heading: "NAMESPACE"}, {Heading: "CLAIM"}, {Heading: "SIZE"}, {Heading: "USE"}, {Heading: "GOES WITH", Wraps: true},
	}
	return PrintFirst(streams, wide, columns, claims, func(claim VolumeClaim) []any {
		return []any{claim.Namespace, claim.Name, claim.Size, claim.use(), names.Object(claim.ownerResource, claim.Owner)}
	})
}

// TotalSize is rounded to a tenth of the largest unit that fits, since a sum of mixed units is exact only in bytes.
func TotalSize(claims []VolumeClaim) string {
	total, units := 0.0, []string{"", "Ki", "Mi", "Gi", "Ti", "Pi"}
	for _, claim := range claims {
		size, _ := resource.ParseQuantity(claim.Size) // A claim without a size adds nothing.
		total += size.AsApproximateFloat64()
	}
	for total >= 1024 && len(units) > 1 {
		total, units = total/1024, units[1:]
	}
	return strconv.FormatFloat(math.Round(total*10)/10, 'f', -1, 64) + units[0]
}
