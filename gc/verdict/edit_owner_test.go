package verdict

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

func TestThePatchThatMovesAnOwner(t *testing.T) {
	const (
		cronJob  = `{"apiVersion":"batch/v1","kind":"CronJob","name":"c","uid":"u","controller":true}`
		blocking = `{"apiVersion":"batch/v1","kind":"CronJob","name":"c","uid":"u","controller":true,"blockOwnerDeletion":true}`
		other    = `{"apiVersion":"v1","kind":"ConfigMap","name":"m","uid":"v"}`
		moved    = `"{\"apiVersion\":\"batch/v1\",\"kind\":\"CronJob\",\"name\":\"c\",\"uid\":\"u\",\"controller\":true}"`
	)
	for name, tc := range map[string]struct {
		edit                         Edit
		metadata, annotation, owners string
	}{
		"the only owner goes": {Detach, "ownerReferences: [" + blocking + "]", moved, ""},
		"another owner stays": {Detach, "ownerReferences: [" + other + "," + cronJob + "]", moved, other},
		"it goes back":        {Attach, annotated("owner", blocking) + "ownerReferences: [" + other + "]", "null", other + "," + cronJob},
	} {
		job := finishedJob(metadata(t, tc.metadata), batchv1.JobComplete, noon)
		job.ResourceVersion = "7"
		got, err := tc.edit.MergePatch(slimJob(defaultJudge(), job), job)
		want := `{"metadata":{"resourceVersion":"7","annotations":{"ttlgc.dev/owner":` + tc.annotation +
			`},"ownerReferences":[` + tc.owners + `]}}`
		if err != nil || string(got) != want {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, want)
		}
	}
}

func TestTheTopOwner(t *testing.T) {
	judge := defaultJudge()
	for name, tc := range map[string]struct {
		ownerOf map[types.UID]types.UID
		want    types.UID
	}{
		"two levels":      {map[types.UID]types.UID{"a": "b", "b": "c", "c": ""}, "c"},
		"no owner":        {map[types.UID]types.UID{"a": ""}, ""},
		"an unknown link": {map[types.UID]types.UID{"a": "b", "b": "c"}, ""},
		"a cycle":         {map[types.UID]types.UID{"a": "b", "b": "a"}, ""},
	} {
		objects := map[types.UID]*slim.Object{}
		for uid, owner := range tc.ownerOf {
			fields := ""
			if owner != "" {
				fields = "ownerReferences: [{apiVersion: batch/v1, kind: Job, name: o, controller: true, uid: " + string(owner) + "}]"
			}
			job := finishedJob(metadata(t, fields), batchv1.JobComplete, noon)
			job.UID = uid
			objects[uid] = slimJob(judge, job)
		}
		var got types.UID
		lookUp := func(uid types.UID) (*slim.Object, *team.Namespace) { return objects[uid], &team.Namespace{} }
		if top := judge.TopOwner(objects["a"], lookUp); top != nil {
			got = top.UID()
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
