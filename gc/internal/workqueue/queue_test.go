package workqueue

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ttlgc/ttlgc/metrics"
)

type entry struct{ namespace string }

func queued(t *testing.T, namespaces string) *Queue[*entry] {
	queue := New(Options[*entry]{Namespace: func(e *entry) string { return e.namespace }})
	t.Cleanup(queue.ShutDown)
	for namespace := range strings.FieldsSeq(namespaces) {
		queue.Add(&entry{namespace})
	}
	return queue
}

// startAll gets every entry that may start now, and fails unless they are of those namespaces.
func startAll(t *testing.T, queue *Queue[*entry], want string) (started []*entry) {
	t.Helper()
	var namespaces []string
	for queue.turns.Len() > 0 {
		e, _ := queue.Get()
		started, namespaces = append(started, e), append(namespaces, e.namespace)
	}
	if got := strings.Join(namespaces, " "); got != want {
		t.Fatalf("started %q, want %q", got, want)
	}
	return started
}

func TestNamespacesTakeTurns(t *testing.T) {
	startAll(t, queued(t, "a a a a b c b"), "a b c a b")
}

func TestANamespaceEarnsItsConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := queued(t, strings.Repeat("a ", 30))
		var started []*entry
		for _, round := range []struct {
			took time.Duration
			next string
		}{{0, "a a"}, {0, "a a a a"}, {promptWork, "a a a a a a a a"}, {10 * time.Second, "a a"},
			{10 * time.Second, "a a"}, {0, "a a a a"}} {
			time.Sleep(round.took) // simulated
			for _, e := range started {
				queue.Done(e)
			}
			started = startAll(t, queue, round.next)
		}
	})
}

func TestAWorkerWaitsForTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := queued(t, "a a a")
		started, got := startAll(t, queue, "a a"), make(chan *entry, 1)
		go func() {
			e, _ := queue.Get()
			got <- e
		}()
		synctest.Wait()
		if len(got) != 0 {
			t.Fatal("a third entry started")
		}
		queue.Done(started[0])
		if <-got == nil {
			t.Error("the third entry did not start")
		}
	})
}

func TestQueueAgreesWithSets(t *testing.T) {
	random, queue := rand.New(rand.NewPCG(9, 10)), queued(t, "")
	entries := make([]entry, 30)
	for i := range entries {
		entries[i].namespace = strings.Repeat("n", i%4)
	}
	waiting, inProgress, again := map[*entry]bool{}, map[*entry]bool{}, map[*entry]bool{}
	for step := range 20_000 {
		switch e, action := &entries[random.IntN(len(entries))], random.IntN(4); {
		case action == 0 && inProgress[e]:
			again[e] = true
			queue.Add(e)
		case action == 0:
			waiting[e] = true
			queue.Add(e)
		case action == 1:
			delete(waiting, e)
			delete(again, e)
			queue.Remove(e)
		case action == 2 && queue.turns.Len() > 0:
			e, _ = queue.Get()
			if !waiting[e] {
				t.Fatalf("step %d: got an entry that was not waiting", step)
			}
			delete(waiting, e)
			inProgress[e] = true
		case inProgress[e]:
			queue.Done(e)
			if again[e] {
				waiting[e] = true
			}
			delete(inProgress, e)
			delete(again, e)
		}
		busy, active := map[string]int{}, map[string]bool{}
		for e := range inProgress {
			busy[e.namespace]++
			active[e.namespace] = true
		}
		for e := range waiting {
			active[e.namespace] = true
			if busy[e.namespace] < firstWindow && queue.turns.Len() == 0 {
				t.Fatalf("step %d: an entry could start, and does not", step)
			}
		}
		if queue.Len() != len(waiting) || len(queue.backlogs) != len(active) {
			t.Fatalf("step %d: %d entries wait in %d backlogs, want %d in %d",
				step, queue.Len(), len(queue.backlogs), len(waiting), len(active))
		}
	}
}

func TestTheLowestOrderGoesFirst(t *testing.T) {
	queue := New(Options[string]{Namespace: func(string) string { return "" }, MostAtOnce: 1})
	for item, order := range map[string]int64{"d": 3, "a": 9, "b": 1} {
		queue.AddOrdered(item, order)
	}
	queue.AddOrdered("c", 1)
	queue.AddOrdered("a", -1)
	var got string
	for queue.Len() > 0 {
		item, _ := queue.Get()
		got += item
		queue.Done(item)
	}
	if got != "abcd" {
		t.Errorf("got %s", got)
	}
}

func TestARemovedItemIsNotCountedAsWork(t *testing.T) {
	registry := metrics.New("", false)
	queue := New(Options[string]{Namespace: func(string) string { return "" }, Metrics: NewMetrics("q", registry.Queues())})
	for _, item := range []string{"worked", "removed", "waiting"} {
		queue.Add(item)
	}
	item, _ := queue.Get()
	queue.Remove("removed")
	queue.Done(item)
	scrape := httptest.NewRecorder()
	registry.Handler(nil, nil).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for name, value := range map[string]string{"adds_total": "3", "depth": "1", "queue_duration_seconds_count": "1",
		"work_duration_seconds_count": "1"} {
		if line := "workqueue_" + name + `{name="q"} ` + value + "\n"; !strings.Contains(scrape.Body.String(), line) {
			t.Errorf("want %s", line)
		}
	}
}

func TestAFailingNamespaceBacksOffAsAWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, started := queued(t, strings.Repeat("a ", 200)), time.Now()
		attempts := 0
		for ; time.Since(started) < time.Minute; attempts++ {
			e, _ := queue.Get()
			queue.Finish(e, true, 0)
		}
		if attempts < 30 || attempts > 40 {
			t.Errorf("%d attempts in a minute", attempts)
		}
		queue.Add(&entry{"b"})
		startAll(t, queue, "b")
		for started = time.Now(); queue.Len() > 0; {
			e, _ := queue.Get()
			queue.Done(e)
		}
		if time.Since(started) > longestBackOff || queue.backlogs["a"] != nil {
			t.Errorf("it took %s to recover, and its backlog is %v", time.Since(started), queue.backlogs["a"])
		}
	})
}

func TestSiblingsShareAPlace(t *testing.T) {
	type item struct{ place Place }
	first := New(Options[*item]{Namespace: func(*item) string { return "" }, Place: func(i *item) *Place { return &i.place }})
	queues, random := [...]*Queue[*item]{first, first.Sibling()}, rand.New(rand.NewPCG(3, 4))
	items, in, orders := make([]item, 300), map[*item]int{}, map[*item]int64{}
	for range 3000 {
		one, which := &items[random.IntN(len(items))], random.IntN(2)
		if queues[1-which].Remove(one); random.IntN(4) > 0 {
			in[one], orders[one] = which, random.Int64N(50)
			queues[which].AddOrdered(one, orders[one])
		} else if in[one] != which {
			delete(in, one)
		}
	}
	for which, queue := range queues {
		for last := int64(0); queue.Len() > 0; {
			one, _ := queue.Get()
			if where, waits := in[one]; !waits || where != which || orders[one] < last {
				t.Fatalf("queue %d gave an item of queue %d (%t), with the order %d after %d", which, where, waits, orders[one], last)
			}
			last = orders[one]
			delete(in, one)
			queue.Done(one)
		}
	}
	if len(in) > 0 {
		t.Errorf("%d items were lost", len(in))
	}
}
