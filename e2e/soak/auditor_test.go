package soak

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

// lateness is how long an edit of another object than the Job may go unheeded: a read is shared
// for a second, and a request that is under way can be slow on a busy machine. The Job's own
// annotations are judged without any.
const lateness = 10 * time.Second

// soakRule is the config's one rule, for Jobs with the label app.
type soakRule struct{ ttl, keepLast, keepLastFor, keepAtMost int }

const soakRuleFormat = "ttl: %d, keepLast: %d, keepLastFor: %d, keepAtMost: %d"

func (r soakRule) config() string {
	return fmt.Sprintf("minTTL: 0\nrules: [{resources: [jobs], selector: app, groupBy: app, "+soakRuleFormat+"}]",
		r.ttl, r.keepLast, r.keepLastFor, r.keepAtMost)
}

// auditor judges deletions from etcd's own log of every change. It restates the policy,
// for the few forms that the soak writes, and shares no code with the daemon.
type auditor struct {
	mu        sync.Mutex
	jobs      map[string]*batchv1.Job // by key
	heldSince map[string]time.Time    // by Namespace, and under "" the stop button
	rules     []ended[soakRule]       // The last is in force.
	members   []ended[*batchv1.Job]   // those that have left a group
	guards    map[string]guard        // by the key of a held Pod, or of a claim
	// silentUntil is the end of the latest silence of the watches, which hides a new Pod or claim. It lies ahead while one lasts.
	silentUntil time.Time
	deleted     int
	fromGroups  int
	beforeTTL   int // those from groups that only keepAtMost let go
	faults      []string
}

// guard is what keeps a Job from being deleted with it.
type guard struct {
	job     types.UID
	isClaim bool // A claim keeps the Job only from the rule.
	since   time.Time
}

type ended[T any] struct {
	value T
	at    time.Time // zero until it has ended
}

func recent[T any](all []ended[T]) []ended[T] {
	return slices.DeleteFunc(all, func(e ended[T]) bool { return !e.at.IsZero() && time.Since(e.at) > lateness })
}

func (a *auditor) note(change cluster.Change) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := string(change.Key)
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(change.Value, nil, nil) // A removal decodes as nil.
	switch obj := decoded.(type) {
	case *corev1.Namespace:
		a.noteHold(obj.Name, obj.Annotations)
	case *corev1.ConfigMap:
		if path.Base(key) == "ttlgc" {
			a.noteHold("", obj.Annotations)
			a.noteRule(obj.Data["config.yaml"])
		}
	case *batchv1.Job:
		a.noteJob(key, obj)
	case *corev1.Pod:
		a.noteGuard(key, obj, false, obj.Status.Phase == corev1.PodSucceeded && obj.Annotations["ttlgc.dev/hold"] != "")
	case *corev1.PersistentVolumeClaim:
		a.noteGuard(key, obj, true, true)
	case nil:
		a.noteJob(key, nil)
		delete(a.guards, key)
	}
}

func (a *auditor) noteHold(name string, annotations map[string]string) {
	if _, held := annotations["ttlgc.dev/hold"]; !held {
		delete(a.heldSince, name)
	} else if a.heldSince[name].IsZero() {
		a.heldSince[name] = time.Now()
	}
}

func (a *auditor) noteGuard(key string, obj metav1.Object, isClaim, keeps bool) {
	if !keeps || obj.GetDeletionTimestamp() != nil || len(obj.GetOwnerReferences()) == 0 {
		delete(a.guards, key)
	} else if a.guards[key].since.IsZero() {
		a.guards[key] = guard{obj.GetOwnerReferences()[0].UID, isClaim, time.Now()}
	}
}

// guarded reports whether a Pod or a claim has kept the Job for that long, while the daemon could see it.
func (a *auditor) guarded(job *batchv1.Job, atLeast time.Duration) bool {
	for _, g := range a.guards {
		if g.job == job.UID && (!g.isClaim || isMember(job)) && time.Since(g.since) >= atLeast && time.Since(a.silentUntil) >= atLeast {
			return true
		}
	}
	return false
}

func (a *auditor) setSilentUntil(end time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.silentUntil = end
}

func (a *auditor) noteRule(config string) {
	var rule soakRule
	_, text, _ := strings.Cut(config, "groupBy: app, ")
	if _, err := fmt.Sscanf(text, soakRuleFormat, &rule.ttl, &rule.keepLast, &rule.keepLastFor, &rule.keepAtMost); err != nil {
		return
	}
	if len(a.rules) > 0 {
		a.rules[len(a.rules)-1].at = time.Now()
	}
	a.rules = append(a.rules, ended[soakRule]{value: rule})
}

func (a *auditor) noteJob(key string, job *batchv1.Job) {
	before := a.jobs[key]
	// The soak itself deletes in the background, which shows no deletionTimestamp.
	if job != nil && job.DeletionTimestamp != nil && before.DeletionTimestamp == nil {
		a.deleted++
		if isMember(before) {
			a.fromGroups++
			if age := job.DeletionTimestamp.Sub(before.Status.CompletionTime.Time); int(age.Seconds()) < a.rules[len(a.rules)-1].value.ttl {
				a.beforeTTL++
			}
		}
		if fault := a.whyKept(before, job.DeletionTimestamp.Time); fault != "" {
			a.faults = append(a.faults, fmt.Sprintf("%s went at %s, though %s: %v, %+v",
				key, job.DeletionTimestamp, fault, before.Annotations, before.Status))
		}
	}
	if isMember(before) && !isMember(job) {
		a.members = append(recent(a.members), ended[*batchv1.Job]{before, time.Now()})
	}
	if job == nil {
		delete(a.jobs, key)
	} else {
		a.jobs[key] = job
	}
}

// isMember is true for a Job that takes its TTL from the rule.
func isMember(job *batchv1.Job) bool {
	return job != nil && job.Labels["app"] != "" && job.Annotations["ttlgc.dev/ttl"] == "" &&
		job.Status.CompletionTime != nil && job.DeletionTimestamp == nil
}

// whyKept says why the Job must not be deleted at that time, or is empty.
func (a *auditor) whyKept(job *batchv1.Job, at time.Time) string {
	expired := func(seconds int) bool {
		return !at.Before(job.Status.CompletionTime.Add(time.Duration(seconds) * time.Second))
	}
	held := func(name string) bool { return !a.heldSince[name].IsZero() && time.Since(a.heldSince[name]) > lateness }
	own, err := strconv.Atoi(job.Annotations["ttlgc.dev/ttl"])
	switch {
	case job.Status.CompletionTime == nil:
		return "it had not finished"
	case job.Annotations["ttlgc.dev/hold"] != "", job.Labels["ttlgc.dev/hold"] != "":
		return "it was held"
	case held(job.Namespace):
		return "its Namespace was held"
	case held(""):
		return "the stop button was pressed"
	case a.guarded(job, lateness):
		return "its Pod was held, or it owned a claim"
	case !isMember(job) && (err != nil || !expired(own)):
		return "its own TTL had not passed"
	case !isMember(job):
		return ""
	}
	a.rules = recent(a.rules)
	newer := a.newerMembers(job)
	for _, candidate := range a.rules {
		rule := candidate.value
		if newer >= rule.keepAtMost || expired(rule.ttl) && (newer >= rule.keepLast || expired(rule.keepLastFor)) {
			return ""
		}
	}
	return "the rule kept it"
}

func (a *auditor) newerMembers(job *batchv1.Job) int {
	newer := map[string]bool{}
	consider := func(other *batchv1.Job) {
		if !isMember(other) || other.Namespace != job.Namespace || other.Labels["app"] != job.Labels["app"] {
			return
		}
		if order := other.Status.CompletionTime.Compare(job.Status.CompletionTime.Time); order > 0 || order == 0 && other.Name > job.Name {
			newer[string(other.UID)] = true
		}
	}
	for _, other := range a.jobs {
		consider(other)
	}
	a.members = recent(a.members)
	for _, left := range a.members {
		consider(left.value)
	}
	return len(newer)
}

// overdue counts the Jobs that should have gone by now.
func (a *auditor) overdue() (count int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, job := range a.jobs {
		if job.DeletionTimestamp == nil && !a.guarded(job, 0) && a.whyKept(job, time.Now()) == "" {
			count++
		}
	}
	return count
}
