package inspect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
)

func ownedBy(owner, metadata string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: batch/v1, kind: Job, name: %s, uid: %[1]s, controller: true}], %s", owner, metadata)
}

func TestAChildIsHiddenUnlessItHasSomethingToSay(t *testing.T) {
	const hold = "annotations: {ttlgc.dev/hold: x}"
	for name, c := range map[string]struct {
		owner, child, states        string
		running, unselected, orphan bool
		want                        string
	}{
		"plain":                 {want: "owner 0"},
		"a copied hold":         {owner: hold, child: hold, want: "owner 0"},
		"a copied TTL":          {owner: plugintest.TTL("2d"), child: plugintest.TTL("2d"), want: "owner 0"},
		"a hold of its own":     {child: hold, want: "owner child 0"},
		"a longer TTL":          {child: plugintest.TTL("9d"), want: "owner child 0"},
		"still running":         {running: true, want: "owner child 0"},
		"terminating":           {child: "deletionTimestamp: '2030-01-01T11:30:00Z'", want: "owner child 0"},
		"the owner is unchosen": {unselected: true, want: "child 0"},
		"the owner is gone":     {orphan: true, want: "child 0"},
		"the owner is filtered": {states: "kept", want: "1"},
	} {
		f := plugintest.New(t, "rules: [{resources: [jobs], ttl: 1d}]")
		condition := map[bool]string{false: "Complete"}[c.running]
		subjects := f.Subjects(f.Job("owner", "Complete", c.owner), f.Job("child", condition, ownedBy("owner", c.child)))
		if subjects[0].Selected = !c.unselected; c.orphan {
			subjects = subjects[1:]
		}
		o := &listOptions{conn: f.Conn, filter: listFilter{states: strings.Fields(c.states)}}
		shown, _, uncounted := o.choose(f.Eval, subjects, true)
		got := ""
		for _, one := range shown {
			got += one.Object.Name() + " "
		}
		if got += fmt.Sprint(uncounted); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAChildIsCountedOnItsOwnersAndShowsNoTTL(t *testing.T) {
	f := plugintest.New(t, "rules: [{name: all, resources: [jobs], ttl: 1d}]")
	subjects := f.Subjects(f.Job("a", "Complete", ""), f.Job("b", "Complete", ownedBy("a", "")), f.Job("c", "Complete", ownedBy("b", "")))
	var out strings.Builder
	if err := (view.TableLayout{}).Print(&out, f.Eval, subjects); err != nil {
		t.Fatal(err)
	}
	const want = `NAME          OUTCOME     FINISHED   TTL   SOURCE     STATE        EXPIRES   OWNS
job.batch/a   succeeded   60m ago    1d    rule:all   scheduled    in 23h    2
job.batch/b   succeeded   60m ago    -     owner      kept:child   -         1
job.batch/c   succeeded   60m ago    -     owner      kept:child   -         -
`
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}

func TestATightListKeepsTheFate(t *testing.T) {
	f := plugintest.New(t, "rules: [{name: all, resources: [jobs], ttl: 1d}]")
	var out strings.Builder
	if err := (view.TableLayout{}).Print(&out, f.Eval, f.Subjects(f.Job(strings.Repeat("a", 66), "Failed", ""))); err != nil {
		t.Fatal(err)
	}
	if !strings.HasSuffix(out.String(), "a  failed   scheduled  in 23h\n") {
		t.Errorf("got:\n%s", &out)
	}
}
