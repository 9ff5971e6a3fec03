package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// DaemonFacts is what the cluster says of the installed daemon. Every command goes by the same.
type DaemonFacts struct {
	status.Status
	ConfigMap metav1.Object
	// WhyUnknown says why there is no report to go by, and Daemon is then nil, or why the Lease cannot be read.
	WhyUnknown error
	Leader     string // It is empty if the daemon is not alive, or has no Lease.
	WhyDead    string // It is empty unless the daemon is known not to be alive.
	// justReleased says that a leader gave up the Lease moments ago, as in a rollout.
	justReleased bool
}

var errNoReport = errors.New("no daemon has written")

// takeOverTime is how long a standby may take to find that the Lease is free, and a new leader to write its first report.
const takeOverTime = 5 * time.Second

// daemon reads the facts once. It fails only if the daemon's own ConfigMap cannot be read.
func (c *Connection) daemon(ctx context.Context) (*DaemonFacts, error) {
	if c.DaemonFacts != nil {
		return c.DaemonFacts, nil
	}
	return c.readDaemonWhile(ctx, func(f *DaemonFacts) bool { return f.justReleased })
}

// SettledDaemon reads the facts afresh, for a caller that judges the daemon's health. It gives a first leader the time to report.
func (c *Connection) SettledDaemon(ctx context.Context) (*DaemonFacts, error) {
	return c.readDaemonWhile(ctx, func(f *DaemonFacts) bool { return f.justReleased || errors.Is(f.WhyUnknown, errNoReport) })
}

// readDaemonWhile waits out the moment between two leaders, which would otherwise look like an outage.
func (c *Connection) readDaemonWhile(ctx context.Context, unsettled func(*DaemonFacts) bool) (*DaemonFacts, error) {
	for started := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		if facts, err := c.readDaemon(ctx); err != nil || !unsettled(facts) || time.Since(started) > takeOverTime {
			return facts, err
		}
	}
}

func (c *Connection) readDaemon(ctx context.Context) (*DaemonFacts, error) {
	configMap, err := c.ReadConfigMap(ctx)
	if err != nil {
		return nil, err
	}
	c.DaemonFacts = &DaemonFacts{ConfigMap: configMap}
	obj, serverNow, err := c.Client.Get(ctx, informers.ConfigMaps(), configMap.GetNamespace(), status.ConfigMapName)
	if err == nil {
		c.DaemonFacts.Status, err = status.Parse(obj)
	}
	switch daemon := c.DaemonFacts.Daemon; {
	case err != nil:
		c.DaemonFacts.WhyUnknown = err
	case daemon == nil:
		c.DaemonFacts.WhyUnknown = fmt.Errorf("%w to ConfigMap %s/%s", errNoReport, obj.GetNamespace(), obj.GetName())
	case daemon.Lease != "":
		c.readLease(ctx, c.DaemonFacts)
	case daemon.Heartbeat.IsZero():
		c.DaemonFacts.WhyDead = "it was stopped"
	case cmp.Or(serverNow, time.Now()).Sub(daemon.Heartbeat) > status.HeartbeatTimeout:
		c.DaemonFacts.WhyDead = "it last reported " + cli.Relative(daemon.Heartbeat, time.Now())
	}
	return c.DaemonFacts, nil
}

func (c *Connection) readLease(ctx context.Context, facts *DaemonFacts) {
	namespace, name, _ := strings.Cut(facts.Daemon.Lease, "/")
	var lease coordinationv1.Lease
	obj, serverNow, err := c.Client.Get(ctx, informers.Leases(), namespace, name)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.(*unstructured.Unstructured).Object, &lease)
	}
	holder, lasts := ptr.Deref(lease.Spec.HolderIdentity, ""), time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second
	switch renewed := lease.Spec.RenewTime; {
	case apierrors.IsNotFound(err):
		facts.WhyDead = "there is no Lease " + facts.Daemon.Lease
	case err != nil: // The daemon may well be deleting.
		facts.WhyUnknown = fmt.Errorf("its Lease cannot be read: %w", err)
	case holder == "" || renewed == nil:
		facts.WhyDead = "no replica holds the Lease " + facts.Daemon.Lease
		facts.justReleased = renewed != nil && cmp.Or(serverNow, time.Now()).Sub(renewed.Time) < takeOverTime
	case cmp.Or(serverNow, time.Now()).Sub(renewed.Time) > lasts:
		facts.WhyDead = "its Lease was last renewed " + cli.Relative(renewed.Time, time.Now())
	default:
		facts.Leader, _, _ = strings.Cut(holder, "_")
	}
}

// Installation is how the daemon applies any config.
func (f *DaemonFacts) Installation() grace.Installation {
	installation := grace.Installation{ChangeLog: f.ChangeLog, Approved: f.ConfigMap.GetAnnotations()[marks.ApprovedAnnotation]}
	if f.Daemon != nil {
		installation.DryRun, installation.Namespaces = f.Daemon.DryRunFlag, f.Daemon.Namespaces
		installation.NoArchive = !f.Daemon.Archive
	}
	return installation
}

// Config returns the judge of the config in force. If that is not the ConfigMap's own config, refused says why.
func (f *DaemonFacts) Config() (judge *verdict.Judge, refused, err error) {
	text, err := config.ConfigMapText(f.ConfigMap)
	var latest *config.Config
	if err == nil {
		latest, err = load(text, "ConfigMap "+f.ConfigMap.GetNamespace()+"/"+f.ConfigMap.GetName())
	}
	if err == nil {
		return verdict.InstalledJudge(latest, f.Installation()), nil, nil
	}
	lastGood, lastGoodErr := config.Load(f.LastGoodConfig)
	if lastGoodErr != nil {
		return nil, err, err
	}
	return verdict.InstalledJudge(lastGood, f.Installation()), err, nil
}

// NotParking says why no daemon can be counted on to park a TTL, or is empty.
func (f *DaemonFacts) NotParking() string {
	switch {
	case f == nil:
		return ""
	case f.WhyUnknown != nil:
		return "no ttlgc daemon is known to be running"
	case f.WhyDead != "":
		return "no ttlgc daemon is running"
	case f.Daemon.DryRun:
		return "ttlgc is in a dry run"
	}
	return ""
}

// Disregards reports whether the daemon has said that --omit-rights names those schedulers.
func (f *DaemonFacts) Disregards(scheduler *kinds.Scheduler) bool {
	return f != nil && f.Daemon != nil && slices.Contains(f.Daemon.Forbidden, scheduler.Resource)
}

// Unfollowed is what the daemon says that it cannot read. That may end at any moment, so no preview of a change counts on it.
func (f *DaemonFacts) Unfollowed(judge *verdict.Judge) (unfollowed verdict.Unfollowed) {
	if f == nil || f.Daemon == nil || f.WhyDead != "" {
		return unfollowed
	}
	for _, resource := range f.Daemon.NotReady {
		if resource == slim.VolumeClaimResource || len(judge.Kinds().Of(resource)) > 0 {
			unfollowed = unfollowed.WithFailing(resource)
		}
	}
	return unfollowed
}
