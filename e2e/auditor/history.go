package auditor

import (
	"cmp"
	"encoding/json"
	"path"
	"reflect"
	"sort"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// history is all that the cluster has been.
type history struct {
	seen       []time.Time // It says when the auditor saw each step, which is a little after it happened.
	objects    map[types.UID]*object
	byKey      map[string]*object
	namespaces map[string]*namespace

	config      timeline[*Config]
	configText  string
	paused      timeline[bool]
	lastRelease timeline[bool]
	changes     []step // These are changes for every namespace.
	approvals   approvals
	status      timeline[string] // It has the change log that ttlgc keeps for itself, which is only for the journal.
	statusLost  []step
}

// object is a Job, a Pod or a volume claim.
type object struct {
	key, name string
	resource  string
	uid       types.UID
	namespace *namespace
	facts     timeline[facts]
	gone      step   // It is 0 until the deletion begins.
	version   string // It is the last resourceVersion before that.
	owner     *object
	children  []*object
	warned    bool // An Event has said that its TTL or a key cannot be read.
}

// run is the Job that owns the object, or else the object itself.
func (o *object) run() *object { return cmp.Or(o.owner, o) }

func (o *object) isAmong(uids string) bool { return strings.Contains(uids, string(o.uid)) }

type namespace struct {
	name       string
	uid        types.UID
	marks      timeline[marks]
	policies   map[string]*timeline[*policy]
	schedulers map[types.UID]*scheduler
	changes    []step
	approvals  approvals
	objects    []*object // Those that went long ago are dropped.
}

type policy struct {
	name  string
	held  bool
	rules []Rule
}

type scheduler struct {
	name   string
	marks  timeline[marks]
	active timeline[string] // It has the UIDs of the active runs.
}

// approvals are the values of ttlgc.dev/approved on one object. A value that comes back is no new approval.
type approvals struct {
	inForce timeline[string]
	first   map[string]step
}

func (a *approvals) note(at step, obj metav1.Object) {
	value := obj.GetAnnotations()["ttlgc.dev/approved"]
	if a.inForce.set(at, value) && value != "" && a.first[value] == 0 {
		if a.first == nil {
			a.first = map[string]step{}
		}
		a.first[value] = at
	}
}

func (h *history) now() step { return step(len(h.seen) - 1) }

// stepAt is the last that had been seen by then.
func (h *history) stepAt(t time.Time) step {
	return step(max(0, sort.Search(len(h.seen), func(i int) bool { return h.seen[i].After(t) })-1))
}

func (h *history) namespace(name string) *namespace {
	if h.namespaces[name] == nil {
		h.namespaces[name] = &namespace{name: name, policies: map[string]*timeline[*policy]{}, schedulers: map[types.UID]*scheduler{}}
	}
	return h.namespaces[name]
}

// note takes one write to etcd, where an empty value is a removal. It returns the Job, Pod or claim, if it is one.
func (h *history) note(key string, value []byte, seen time.Time) *object {
	h.seen = append(h.seen, seen)
	resource, rest, _ := strings.Cut(strings.TrimPrefix(key, "/registry/"), "/")
	switch {
	case len(value) == 0 && h.byKey[key] != nil:
		o := h.byKey[key]
		delete(h.byKey, key)
		return h.setFacts(o, facts{})
	case resource == "configmaps" && path.Base(key) == ReleaseMarker:
		h.lastRelease.set(h.now(), len(value) > 0)
		h.changes = append(h.changes, h.now())
	case len(value) == 0:
		h.noteRemoval(resource, h.namespace(path.Base(path.Dir(key))), path.Base(key))
	case resource == "ttlgc.dev":
		h.notePolicy(value)
	case resource != "leases" && (resource != "events" || strings.HasPrefix(rest, "soak")):
		decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(value, nil, nil) // What is not built in decodes as nil.
		return h.noteBuiltIn(key, resource, decoded)
	}
	return nil
}

func (h *history) noteBuiltIn(key, resource string, decoded any) *object {
	switch obj := decoded.(type) {
	case *batchv1.Job, *corev1.Pod, *corev1.PersistentVolumeClaim:
		return h.noteObject(key, resource, obj.(metav1.Object))
	case *corev1.Namespace:
		ns := h.namespace(obj.Name)
		ns.uid = obj.UID
		ns.approvals.note(h.now(), obj)
		ns.changedIf(ns.marks.set(h.now(), marksOf(obj)), h.now())
	case *batchv1.CronJob:
		h.noteCronJob(obj)
	case *corev1.ConfigMap:
		h.noteConfigMap(obj)
	case *corev1.Event:
		if o := h.objects[obj.InvolvedObject.UID]; o != nil && (obj.Reason == "InvalidTTL" || obj.Reason == "MisspeltKey") {
			o.warned = true
		}
	}
	return nil
}

func (h *history) noteRemoval(resource string, ns *namespace, name string) {
	if resource == "ttlgc.dev" {
		ns.changedIf(ns.policies[name].set(h.now(), nil), h.now())
	}
	for _, s := range ns.schedulers {
		if resource == "cronjobs" && s.name == name {
			s.active.set(h.now(), "")
			ns.changedIf(s.marks.set(h.now(), marks{}), h.now())
		}
	}
}

func (ns *namespace) changedIf(changed bool, at step) {
	if changed {
		ns.changes = append(ns.changes, at)
	}
}

func (h *history) noteObject(key, resource string, obj metav1.Object) *object {
	o := h.objects[obj.GetUID()]
	if o == nil {
		o = &object{key: key, name: obj.GetName(), resource: resource, uid: obj.GetUID(), namespace: h.namespace(obj.GetNamespace())}
		if owners := obj.GetOwnerReferences(); len(owners) > 0 && owners[0].Kind == "Job" {
			o.owner = h.objects[owners[0].UID]
			o.owner.children = append(o.owner.children, o)
		}
		h.objects[o.uid], h.byKey[key], o.namespace.objects = o, o, append(o.namespace.objects, o)
	}
	before, after := o.facts.at(h.now()), factsOf(obj)
	o.namespace.changedIf(after.exists && before.scheduler != "" && after.scheduler == "", h.now())
	return h.setFacts(o, after)
}

// setFacts returns nil if the model sees no difference.
func (h *history) setFacts(o *object, f facts) *object {
	if !o.facts.set(h.now(), f) {
		return nil
	}
	if !f.exists {
		o.gone = h.now()
	}
	return o
}

func (h *history) noteCronJob(cronJob *batchv1.CronJob) {
	ns := h.namespace(cronJob.Namespace)
	if ns.schedulers[cronJob.UID] == nil {
		ns.schedulers[cronJob.UID] = &scheduler{name: cronJob.Name}
	}
	s, active := ns.schedulers[cronJob.UID], ""
	for _, run := range cronJob.Status.Active {
		active += string(run.UID)
	}
	s.active.set(h.now(), active)
	ns.changedIf(s.marks.set(h.now(), marksOf(cronJob)), h.now())
}

func (h *history) notePolicy(value []byte) {
	var obj struct {
		Metadata metav1.ObjectMeta
		Spec     struct{ Rules []Rule }
	}
	must(json.Unmarshal(value, &obj))
	ns, next := h.namespace(obj.Metadata.Namespace), &policy{obj.Metadata.Name, marksOf(&obj.Metadata).held, obj.Spec.Rules}
	if ns.policies[next.name] == nil {
		ns.policies[next.name] = &timeline[*policy]{}
	}
	ns.approvals.note(h.now(), &obj.Metadata)
	before := ns.policies[next.name].at(h.now())
	if before == nil || before.held != next.held || !reflect.DeepEqual(before.rules, next.rules) {
		ns.changedIf(ns.policies[next.name].set(h.now(), next), h.now())
	}
}

func (h *history) noteConfigMap(configMap *corev1.ConfigMap) {
	switch text := configMap.Data["config.yaml"]; configMap.Name {
	case "ttlgc-status":
		if h.status.set(h.now(), configMap.Data["history.json"]); !json.Valid([]byte(h.status.at(h.now()))) {
			h.statusLost = append(h.statusLost, h.now())
		}
	case "ttlgc":
		h.paused.set(h.now(), marksOf(configMap).held)
		h.approvals.note(h.now(), configMap)
		if text != h.configText {
			var config Config
			must(yaml.Unmarshal([]byte(text), &config))
			h.config.set(h.now(), &config)
			h.configText, h.changes = text, append(h.changes, h.now())
		}
	}
}

// must is for decoding what the soak has written itself.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
