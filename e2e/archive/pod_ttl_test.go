package archive

import (
	"net/http"
	"time"

	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func testPodTTL(e *harness.Env, k *harness.Kubelet, s harness.Store) {
	e.Run("a podTTL waits for the record, which keeps the Pods", func() {
		e.Namespace("brief", "")
		e.Configure("rules: [{resources: [jobs], namespaces: [brief], podTTL: 5m, archive: true}]")
		defer e.Configure(harness.ArchiveAll)
		asked, answer := make(chan struct{}, 100), make(chan struct{})
		k.ByPod.Store("slow", func(w http.ResponseWriter) {
			asked <- struct{}{}
			<-answer
			_, _ = w.Write([]byte("worth the wait\n"))
		})
		b := workload.Job("job").In("brief").FixedStart()
		job := e.Create(b.State("running"))
		slow := e.Create(harness.PodOnNode("slow").In("brief").OwnedBy(job))
		pods := append(e.CreateMany(5, harness.PodOnNode("quick").In("brief").OwnedBy(job)), slow)
		e.SetStatus(job, b.Object())
		select {
		case <-asked:
		case <-time.After(*harness.Patience):
			e.T.Fatal("nobody asked for the log")
		}
		e.Canary("Job")
		e.Untouched(pods...)
		close(answer)
		e.Gone(pods...)
		e.Contains(e.Kubectl("ttl history -n brief --archive="+s.URL).Out, "job")
		e.Equal(0, len(s.KeysOf(job, "deleted")))

		e.Annotate(job, "ttl", "0")
		e.Gone(job)
		r := s.Saved(job)
		e.Equal("worth the wait\n", r.Members["logs/slow/main.log"])
		e.Equal([]int{7, 0, 1}, []int{len(r.Objects), len(r.Gaps), len(s.KeysOf(job, "runs"))})
	})
}
