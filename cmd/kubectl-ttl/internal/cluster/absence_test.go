package cluster

import (
	"errors"
	"strings"
	"testing"
)

func TestNotInstalledIsSaidOnlyWhenItIsSure(t *testing.T) {
	for want, found := range map[string]traces{
		"":                         {},
		"--config-map tools/ttlgc": {statuses: []string{"tools"}},
		"is installed in tools":    {daemons: []string{"tools", "tools"}},
		"is or was installed":      {statuses: []string{"ttlgc-system"}},
		"could not be searched":    {unseen: errors.New("forbidden")},
	} {
		got := found.explain("", "status")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
