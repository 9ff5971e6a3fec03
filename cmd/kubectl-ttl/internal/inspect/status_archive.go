package inspect

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// These are the states of the archive.
const (
	archiveOff     = "off"
	archiveWorking = "working"
	archiveFailing = "failing"
	archiveMissing = "missing" // A rule asks for records, and there is no store.
	archiveUnused  = "unused"  // There is a store, and no rule asks for records.
)

// These are the states of the archive's API.
const (
	apiUp      = "up"
	apiDown    = "down"
	apiAbsent  = "absent"
	apiUnknown = "unknown"
)

// archiveReport is the part of a statusReport that is about records.
type archiveReport struct {
	Archive         string   `json:"archive"`
	ArchiveRules    []string `json:"archiveRules,omitempty"`
	ArchiveLogs     *bool    `json:"archiveLogs,omitempty"` // It and Unsaved are nil unless the daemon has reported on a store.
	Unsaved         *int     `json:"unsaved,omitempty"`
	UnsavedSince    string   `json:"unsavedSince,omitempty"`
	ArchiveFailure  string   `json:"archiveFailure,omitempty"`
	ArchiveWarnings []string `json:"archiveWarnings,omitempty"`
	apiReport

	hasStore bool
	rules    []config.RuleSpec
	oldest   time.Time
}

type apiReport struct {
	ArchiveAPI      string `json:"archiveAPI"`
	ArchiveAPIError string `json:"archiveAPIError,omitempty"`
}

// askArchiveAPI goes by discovery, which nearly everyone may read, unlike the APIService.
func askArchiveAPI(ctx context.Context, client *informers.Client) apiReport {
	discovered, err := client.Discover(ctx, []string{archiveapi.Resource().Group})
	if err != nil {
		return apiReport{apiUnknown, err.Error()}
	}
	switch _, served, err := discovered.Find(archiveapi.Resource().GroupResource().String()); {
	case served:
		return apiReport{ArchiveAPI: apiUp}
	case err == nil:
		return apiReport{ArchiveAPI: apiAbsent}
	case apierrors.IsForbidden(err):
		return apiReport{apiUnknown, err.Error()}
	default:
		return apiReport{apiDown, err.Error()}
	}
}

// newArchiveReport takes a nil judge if no config can be read.
func newArchiveReport(daemon *status.Daemon, judge *verdict.Judge, api apiReport) archiveReport {
	r := archiveReport{apiReport: api, hasStore: daemon.Archive}
	if judge != nil {
		r.rules = judge.ArchivingRules()
	}
	for _, rule := range r.rules {
		r.ArchiveRules = append(r.ArchiveRules, rule.Name)
	}
	if saving := daemon.Saving; saving != nil {
		r.ArchiveLogs, r.ArchiveFailure, r.ArchiveWarnings = &saving.Logs, saving.Failure, saving.Warnings
		r.Unsaved, r.UnsavedSince, r.oldest = &saving.Unsaved, cli.Timestamp(saving.OldestSince), saving.OldestSince
	}
	switch {
	case daemon.Archive && judge != nil && len(r.rules) == 0:
		r.Archive = archiveUnused
	case daemon.ArchiveFailing:
		r.Archive = archiveFailing
	case daemon.Archive:
		r.Archive = archiveWorking
	case len(r.rules) > 0:
		r.Archive = archiveMissing
	default:
		r.Archive = archiveOff
	}
	return r
}

// archiveProblems are those of a daemon that is alive.
func (r archiveReport) archiveProblems() (problems []string) {
	switch r.Archive {
	case archiveFailing:
		if r.ArchiveFailure == "" {
			problems = append(problems, "it cannot save to the archive; its log says why")
		} else {
			problems = append(problems, "it cannot save to the archive: "+r.ArchiveFailure)
		}
	case archiveMissing:
		problems = append(problems, "a rule has archive: true, but the daemon runs without --archive")
	case archiveUnused:
		problems = append(problems, "the daemon has --archive, but "+config.UnusedArchive)
	}
	if r.ArchiveAPI == apiDown && r.hasStore { // Without a store, the API is another release's.
		problems = append(problems, "the archive's API is down, so no Namespace finishes its deletion")
	}
	return problems
}

func (r archiveReport) addArchiveRows(t cli.Table, dryRun bool, now time.Time) {
	switch {
	case r.Archive == archiveUnused:
		t.Row("Archive:", r.Archive+": "+config.UnusedArchive)
	case r.Archive == archiveWorking && dryRun:
		t.Row("Archive:", "idle, since a dry run saves nothing")
	default:
		t.Row("Archive:", r.Archive)
	}
	if r.ArchiveFailure != "" {
		t.Row("  Failure:", r.ArchiveFailure)
	}
	for _, warning := range r.ArchiveWarnings {
		t.Row("  Warning:", warning)
	}
	for _, rule := range r.rules {
		t.Row("  To save:", describeReach(rule))
	}
	if r.ArchiveLogs != nil && len(r.rules) > 0 {
		t.Row("  Logs:", either(*r.ArchiveLogs, "yes", "no, so a job's logs go with its Pods"))
		t.Row("  Waiting:", either(*r.Unsaved == 0, "none for more than a few seconds",
			fmt.Sprintf("%s, the oldest since %s (%s)", cli.Count(*r.Unsaved, "run"), r.UnsavedSince, cli.Relative(r.oldest, now))))
	}
	if r.Archive != archiveOff || r.ArchiveAPI == apiUp || r.ArchiveAPI == apiDown {
		t.Row("  API:", map[string]string{
			apiUp: "installed and up", apiAbsent: "not installed, so reading records takes access to the store",
			apiDown: "installed, but DOWN: ", apiUnknown: "unknown: ",
		}[r.ArchiveAPI]+r.ArchiveAPIError)
	}
}

// describeReach says what a rule selects, as in `jobs in ci, by rule "nightly"`.
func describeReach(rule config.RuleSpec) string {
	text := strings.ReplaceAll(strings.Join(rule.Resources, ", "), "*", "every watched kind")
	if rule.Selector != "" {
		text += " with the labels " + rule.Selector
	}
	if len(rule.Namespaces) > 0 {
		text += " in " + strings.Join(rule.Namespaces, ", ")
	}
	if rule.NamespaceSelector != "" {
		text += " where the Namespace has the labels " + rule.NamespaceSelector
	}
	return fmt.Sprintf("%s, by rule %q", text, rule.Name)
}
