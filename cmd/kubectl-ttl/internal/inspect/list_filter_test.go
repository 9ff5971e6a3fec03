package inspect

import (
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
)

func TestListFiltersAndSorts(t *testing.T) {
	f := plugintest.New(t, "")
	for _, tc := range []struct{ within, column, want string }{
		{"", "name", "a b c d"},
		{"", ".expiresAt", "c d a b"},
		{"", "TTL", "c d a b"},
		{"24h", "expires", "c d"},
		{"1s", "name", "c"},
	} {
		filter := listFilter{within: tc.within}
		if err := filter.check(); err != nil {
			t.Fatal(err)
		}
		subjects := f.Subjects(f.Job("a", "Complete", plugintest.TTL("7d")), f.Job("b", "Complete", ""),
			f.Job("c", "Complete", plugintest.TTL("0")), f.Job("d", "Complete", plugintest.TTL("25h")))
		sortBy(f.Eval, sortColumn(tc.column), subjects)
		var names []string
		for _, one := range subjects {
			if filter.passes(f.Eval.Verdict(one), plugintest.Now()) {
				names = append(names, one.Object.Name())
			}
		}
		if got := strings.Join(names, " "); got != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}
