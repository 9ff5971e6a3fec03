package main

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

// volumeClaim is a PersistentVolumeClaim that goes with an object, in JSON output.
type volumeClaim struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Size      string `json:"size,omitempty"`
	Scratch   bool   `json:"scratch,omitempty"`
	Owner     string `json:"owner"` // the object whose deletion takes it
}

// volumeClaimsOf names each once, and the scratch ones last.
func volumeClaimsOf(subjects ...*subject) []volumeClaim {
	all, seen := []volumeClaim{}, map[objectName]bool{}
	for _, one := range subjects {
		lasting, scratch := one.cascade.VolumeClaims()
		for i, claim := range slices.Concat(lasting, scratch) {
			if name := (objectName{namespace: claim.Namespace, name: claim.Name}); !seen[name] {
				seen[name], all = true, append(all, volumeClaim{claim.Namespace, claim.Name, claim.Size, i >= len(lasting), one.String()})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b volumeClaim) int { return cmp.Compare(a.use(), b.use()) })
	return all
}

func (v volumeClaim) use() string {
	if v.Scratch {
		return "scratch"
	}
	return "data"
}

// printVolumeClaims prints nothing if there are none. Unless wide, it names only the first of many.
func (s *invocation) printVolumeClaims(claims []volumeClaim, wide bool) error {
	if len(claims) == 0 {
		return nil
	}
	s.printf("")
	s.printf("%s of %s in all would go with them:", count(len(claims), "PersistentVolumeClaim"), totalSize(claims))
	t := newTable(s.out)
	t.row("NAMESPACE", "CLAIM", "SIZE", "USE", "GOES WITH")
	for i, claim := range claims {
		if i == shownUnlessWide && !wide {
			t.row("...", "", "", "", "-o wide shows all")
			break
		}
		t.row(claim.Namespace, claim.Name, claim.Size, claim.use(), claim.Owner)
	}
	return t.Flush()
}

// totalSize is rounded to a tenth of the largest unit that fits, since a sum of mixed units is exact only in bytes.
func totalSize(claims []volumeClaim) string {
	total, units := 0.0, []string{"", "Ki", "Mi", "Gi", "Ti", "Pi"}
	for _, claim := range claims {
		size, _ := resource.ParseQuantity(claim.Size) // one without a size adds nothing
		total += size.AsApproximateFloat64()
	}
	for total >= 1024 && len(units) > 1 {
		total, units = total/1024, units[1:]
	}
	return strconv.FormatFloat(math.Round(total*10)/10, 'f', -1, 64) + units[0]
}
