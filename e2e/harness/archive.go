package harness

import (
	"fmt"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/archivetest"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// ArchiveValues are the chart's values for ArchiveAll with logs, and with those keys of archive.api.
func ArchiveValues(url, api string) string {
	volume := ""
	if strings.HasPrefix(url, "file:") {
		volume = "volume: {emptyDir: {}},"
	}
	return fmt.Sprintf("config: {grace: 0, %s}\narchive: {url: %q, %s logs: true, api: {%s}}", ArchiveAll, url, volume, api)
}

// InstallArchive installs the chart for a store, and runs the archive's API. The daemon is left to RunInstalled.
func (e *Env) InstallArchive(s Store) *cluster.ArchiveAPI {
	e.T.Helper()
	e.HelmInstall(ArchiveValues(s.URL, "enabled: true")).Succeeds()
	api, err := e.Cluster.RunArchiveAPI(e.Ctx)
	e.Must(err)
	return api
}

// ScopeOf gives a Namespace as it is now, or the scope of cluster-scoped objects for an empty name.
func (e *Env) ScopeOf(namespace string) record.Scope {
	e.T.Helper()
	if namespace == "" {
		return record.Scope{}
	}
	return record.Scope{Namespace: namespace, UID: string(e.Get(workload.Namespace(namespace, "")).GetUID())}
}

// IdentityOf is that of a run which has ended so.
func (e *Env) IdentityOf(run *cluster.Object, outcome string, finish time.Time) record.Identity {
	e.T.Helper()
	return record.Identity{
		Resource: workload.KindOfObject(run).Resource(), Namespace: run.GetNamespace(), NamespaceUID: e.ScopeOf(run.GetNamespace()).UID,
		Name: run.GetName(), UID: string(run.GetUID()), Outcome: outcome, FinishedAt: finish,
	}
}

// Seed writes a record as the daemon would. Each container that has run has printed "last words of POD".
func (s Store) Seed(id record.Identity, run *cluster.Object, pods ...*cluster.Object) {
	e := s.e
	e.T.Helper()
	d := draft.New(id, draft.Contents{Logs: true, LogBytes: 1000}, time.Now())
	defer d.Discard()
	d.AddObject(id.Resource, run, true)
	for _, pod := range pods {
		for _, c := range d.AddObject("pods", pod, true) {
			archivetest.AddLog(d, c, fmt.Appendf(nil, "last words of %s\n", c.Pod))
		}
	}
	// The files are copied from a folder, since a bucket's credentials would have to be in the environment, which all tests share.
	folder := directoryStore(e, e.T.TempDir())
	records, err := archive.Open(folder.URL)
	e.Must(err)
	_, err = records.Save(e.Ctx, d)
	e.Must(err)
	for _, key := range folder.Keys() {
		s.Write(key, folder.Read(key))
	}
}
