package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// daemonFacts is what the cluster says of the installed daemon. Every command goes by the same.
type daemonFacts struct {
	status.Status
	configMap metav1.Object
	// unknown says why there is no report to go by. Daemon is then nil.
	unknown error
	leader  string // empty if it is not alive, or has no Lease
	dead    string // why it is known not to be alive
	// justReleased says that a leader gave up the Lease moments ago, as in a rollout.
	justReleased bool
}

var errNoReport = errors.New("no daemon has written")

// takeOverTime is how long a standby may take to find that the Lease is free, and a new leader to write its first report.
const takeOverTime = 5 * time.Second

// daemon reads the facts once. It fails only if the daemon's own ConfigMap cannot be read.
func (s *invocation) daemon(ctx context.Context) (*daemonFacts, error) {
	if s.facts != nil {
		return s.facts, nil
	}
	return s.readDaemonWhile(ctx, func(f *daemonFacts) bool { return f.justReleased })
}

// settledDaemon is daemon for a caller that judges its health. It also gives a first leader the time to report.
func (s *invocation) settledDaemon(ctx context.Context) (*daemonFacts, error) {
	return s.readDaemonWhile(ctx, func(f *daemonFacts) bool { return f.justReleased || errors.Is(f.unknown, errNoReport) })
}

// readDaemonWhile waits out the moment between two leaders, which would otherwise look like an outage.
func (s *invocation) readDaemonWhile(ctx context.Context, unsettled func(*daemonFacts) bool) (*daemonFacts, error) {
	for started := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		if facts, err := s.readDaemon(ctx); err != nil || !unsettled(facts) || time.Since(started) > takeOverTime {
			return facts, err
		}
	}
}

func (s *invocation) readDaemon(ctx context.Context) (*daemonFacts, error) {
	configMap, err := s.readConfigMap(ctx)
	if err != nil {
		return nil, err
	}
	s.facts = &daemonFacts{configMap: configMap}
	obj, serverNow, err := s.client.Get(ctx, informers.ConfigMaps(), configMap.GetNamespace(), status.ConfigMapName)
	if err == nil {
		s.facts.Status, err = status.Parse(obj)
	}
	switch daemon := s.facts.Daemon; {
	case err != nil:
		s.facts.unknown = err
	case daemon == nil:
		s.facts.unknown = fmt.Errorf("%w to ConfigMap %s/%s", errNoReport, obj.GetNamespace(), obj.GetName())
	case daemon.Lease != "":
		s.readLease(ctx, s.facts)
	case daemon.Heartbeat.IsZero():
		s.facts.dead = "it was stopped"
	case cmp.Or(serverNow, time.Now()).Sub(daemon.Heartbeat) > status.HeartbeatTimeout:
		s.facts.dead = "it last reported " + relative(daemon.Heartbeat, time.Now())
	}
	return s.facts, nil
}

func (s *invocation) readLease(ctx context.Context, facts *daemonFacts) {
	namespace, name, _ := strings.Cut(facts.Daemon.Lease, "/")
	var lease coordinationv1.Lease
	obj, serverNow, err := s.client.Get(ctx, informers.Leases(), namespace, name)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.(*unstructured.Unstructured).Object, &lease)
	}
	holder, lasts := ptr.Deref(lease.Spec.HolderIdentity, ""), time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second
	switch renewed := lease.Spec.RenewTime; {
	case err != nil:
		facts.dead = fmt.Sprintf("its Lease cannot be read: %v", err)
	case holder == "" || renewed == nil:
		facts.dead = "no replica holds the Lease " + facts.Daemon.Lease
		facts.justReleased = renewed != nil && cmp.Or(serverNow, time.Now()).Sub(renewed.Time) < takeOverTime
	case cmp.Or(serverNow, time.Now()).Sub(renewed.Time) > lasts:
		facts.dead = "its Lease was last renewed " + relative(renewed.Time, time.Now())
	default:
		facts.leader, _, _ = strings.Cut(holder, "_")
	}
}

// installation is how the daemon applies any config.
func (f *daemonFacts) installation() grace.Installation {
	installation := grace.Installation{ChangeLog: f.History, Approved: f.configMap.GetAnnotations()[marks.ApprovedAnnotation]}
	if f.Daemon != nil {
		installation.DryRun, installation.Namespaces = f.Daemon.DryRunFlag, f.Daemon.Namespaces
		installation.NoArchive = !f.Daemon.Archive
	}
	return installation
}

// config returns the config in force, and why the ConfigMap's own is not that one, if so.
func (f *daemonFacts) config() (cfg *verdict.Judge, refused, err error) {
	text, err := config.ConfigMapText(f.configMap)
	var latest *config.Config
	if err == nil {
		latest, err = load(text, "ConfigMap "+f.configMap.GetNamespace()+"/"+f.configMap.GetName())
	}
	if err == nil {
		return verdict.InstalledJudge(latest, f.installation()), nil, nil
	}
	lastGood, lastGoodErr := config.Load(f.LastGoodConfig)
	if lastGoodErr != nil {
		return nil, err, err
	}
	return verdict.InstalledJudge(lastGood, f.installation()), err, nil
}

// notParking says why no daemon can be counted on to park a TTL, or is empty.
func (f *daemonFacts) notParking() string {
	switch {
	case f == nil:
		return ""
	case f.unknown != nil:
		return "no ttlgc daemon is known to be running"
	case f.dead != "":
		return "no ttlgc daemon is running"
	case f.Daemon.DryRun:
		return "ttlgc is in a dry run"
	}
	return ""
}
