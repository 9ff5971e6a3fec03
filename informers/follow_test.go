package informers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// These tests script the replies, and check what the loop asks next and what it tells its handler.
// Whether an API server replies in these ways is for the e2e module to show.

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// clientOver returns a client that opens no connection.
func clientOver(t *testing.T, transport transportFunc) *Client {
	t.Helper()
	client, err := NewClient(&rest.Config{Host: "http://api.invalid", Transport: transport})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func reply(code int, body io.Reader) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(body)}
}

func statusJSON(code int) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d}`, code)
}

func objectJSON(name, version string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q, "resourceVersion": %q}}`, name, version)
}

// call is a request that waits for the test to answer it.
type call struct {
	*http.Request
	reply chan *http.Response
	body  *io.PipeWriter
}

func (c *call) String() string {
	switch query := c.URL.Query(); {
	case query.Has("sendInitialEvents"):
		return "stream"
	case query.Has("watch"):
		return "watch " + query.Get("resourceVersion")
	default:
		return strings.TrimSpace("list " + query.Get("continue"))
	}
}

func (c *call) answer(code int, body io.Reader) {
	c.reply <- reply(code, body) //nolint:bodyclose // The client under test closes it.
}

func (c *call) refuse(code int) { c.answer(code, strings.NewReader(statusJSON(code))) }

func (c *call) page(next, item string) {
	const version = "10"
	c.answer(http.StatusOK, strings.NewReader(fmt.Sprintf(
		`{"metadata": {"resourceVersion": %q, "continue": %q}, "items": [%s]}`, version, next, objectJSON(item, "2"))))
}

func (c *call) accept() *call {
	reader, writer := io.Pipe()
	context.AfterFunc(c.Context(), func() { writer.CloseWithError(context.Canceled) })
	c.body = writer
	c.answer(http.StatusOK, reader)
	return c
}

func (c *call) send(change, object string) *call {
	fmt.Fprintf(c.body, `{"type": %q, "object": %s}`, change, object)
	return c
}

func (c *call) endList(version string) *call {
	return c.send("BOOKMARK", fmt.Sprintf(`{"metadata": {"resourceVersion": %q, "annotations": {%q: "true"}}}`,
		version, metav1.InitialEventsAnnotationKey))
}

func (c *call) endAfter(d time.Duration) {
	time.Sleep(d)
	_ = c.body.Close()
}

// script is both ends of one Follow: the server that it calls, and its Handler.
type script struct {
	*testing.T
	calls chan *call

	mu   sync.Mutex
	told []string
}

func follow(t *testing.T, steps func(*script)) { followResource(t, Pods(), steps) }

func followResource(t *testing.T, resource Resource, steps func(*script)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{T: t, calls: make(chan *call, 1)}
		client := clientOver(t, func(r *http.Request) (*http.Response, error) {
			c := &call{Request: r, reply: make(chan *http.Response, 1)}
			select {
			case s.calls <- c:
			case <-r.Context().Done():
			}
			select {
			case response := <-c.reply:
				return response, nil
			case <-r.Context().Done():
				return nil, r.Context().Err()
			}
		})
		go Follow(t.Context(), client, Query{Resource: resource}, s)
		steps(s)
	})
}

func (s *script) expect(want string) *call {
	s.Helper()
	select {
	case c := <-s.calls:
		if c.String() != want {
			s.Fatalf("the next request is %q, want %q", c, want)
		}
		return c
	case <-time.After(time.Hour):
		s.Fatalf("no request came, want %q", want)
		return nil
	}
}

// synced answers the first request with one object at the version 10, and returns the open watch.
func (s *script) synced() *call {
	s.Helper()
	watch := s.expect("stream").accept().send("ADDED", objectJSON("a", "2")).endList("10")
	s.wasTold("replace [a]", "up")
	return watch
}

// wasTold checks the calls of the handler since the last check.
func (s *script) wasTold(want ...string) {
	s.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if diff := cmp.Diff(want, s.told); diff != "" {
		s.Error(diff)
	}
	s.told = nil
}

func (s *script) tell(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.told = append(s.told, what)
}

func (s *script) Slim(obj metav1.Object) (string, bool) {
	return obj.GetName(), obj.GetName() != "unwanted"
}

func (s *script) Replace(names []string) { s.tell(fmt.Sprint("replace ", names)) }

func (s *script) Update(obj metav1.Object) { s.tell("update " + obj.GetName()) }

func (s *script) Delete(obj metav1.Object) { s.tell("delete " + obj.GetName()) }

func (s *script) Health(err error) {
	switch {
	case err == nil:
		s.tell("up")
	case errors.Is(err, errSilent):
		s.tell("silent")
	default:
		s.tell("down")
	}
}

func TestAWatchIsResumedWhereItEnded(t *testing.T) {
	follow(t, func(s *script) {
		watch := s.expect("stream").accept().send("ADDED", objectJSON("a", "2")).send("ADDED", objectJSON("unwanted", "3"))
		s.wasTold()
		watch.endList("10").send("ADDED", objectJSON("b", "11")).send("MODIFIED", objectJSON("b", "12"))
		watch.send("DELETED", objectJSON("a", "13")).send("BOOKMARK", objectJSON("", "20")).endAfter(2 * time.Second)
		s.expect("watch 20").accept()
		time.Sleep(time.Second)
		s.wasTold("replace [a]", "up", "update b", "update b", "delete a")
	})
}

func TestAnyDoubtAboutAGapLeadsToANewList(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(s *script, watch *call)
		told  []string
	}{
		"an error event": {func(_ *script, watch *call) { watch.send("ERROR", statusJSON(http.StatusGone)) }, []string{"down"}},
		"a refused watch": {func(s *script, watch *call) {
			watch.endAfter(2 * time.Second)
			s.expect("watch 10").refuse(http.StatusServiceUnavailable)
		}, []string{"down"}},
		"a watch that reopens late": {func(s *script, watch *call) {
			watch.endAfter(2 * time.Second)
			next := s.expect("watch 10")
			time.Sleep(longestGap + time.Second)
			next.accept()
		}, []string{"down", "down"}},
		"a watch that ends at once": {func(s *script, watch *call) {
			watch.endAfter(2 * time.Second)
			s.expect("watch 10").accept().endAfter(0)
		}, []string{"down"}},
	} {
		t.Run(name, func(t *testing.T) {
			follow(t, func(s *script) {
				c.fault(s, s.synced())
				list := s.expect("stream")
				s.wasTold(c.told...)
				list.accept().endList("5")
				s.wasTold("replace []", "up")
			})
		})
	}
}

func TestASlowReopeningIsReportedUnlessItWasOnSchedule(t *testing.T) {
	for lasted, told := range map[time.Duration][]string{2 * time.Second: {"down", "up"}, followedWatchLifetime: nil} {
		follow(t, func(s *script) {
			watch := s.synced()
			time.Sleep(lasted)
			watch.send("BOOKMARK", objectJSON("", "11")).endAfter(0)
			next := s.expect("watch 11")
			time.Sleep(2 * reopenGrace)
			next.accept()
			s.wasTold(told...)
		})
	}
}

func TestAWatchThatNeverEndsIsDead(t *testing.T) {
	follow(t, func(s *script) {
		s.synced()
		s.expect("watch 1").accept() // No event comes, so no list may say that all is well.
		probe := s.expect("watch 1")
		s.wasTold("silent", "silent")
		probe.accept().send("ERROR", statusJSON(http.StatusGone))
		s.synced()
	})
}

func TestAQuietWatchIsProbed(t *testing.T) {
	follow(t, func(s *script) {
		s.synced().endAfter(followedWatchLifetime)
		watch := s.expect("watch 10").accept()
		s.expect("watch 1").accept().send("ERROR", statusJSON(http.StatusGone))
		s.wasTold()

		watch.endAfter(followedWatchLifetime)
		s.expect("watch 10").accept()
		s.expect("watch 1").accept().endAfter(time.Second)
		s.wasTold("silent")
	})
}

func TestPagesStandInForAStreamingList(t *testing.T) {
	for name, c := range map[string]struct {
		fault    func(*call)
		nextList string
	}{
		"refused":           {func(c *call) { c.refuse(http.StatusUnprocessableEntity) }, "stream"},
		"cut":               {func(c *call) { c.accept().send("ADDED", objectJSON("half", "2")).endAfter(0) }, "list"},
		"without an ending": {func(c *call) { c.accept().send("MODIFIED", objectJSON("half", "2")) }, "list"},
	} {
		t.Run(name, func(t *testing.T) {
			follow(t, func(s *script) {
				c.fault(s.expect("stream"))
				s.expect("list").page("more", "a")
				s.expect("list more").page("", "b")
				s.expect("watch 10").accept().send("ERROR", statusJSON(http.StatusGone))
				s.expect(c.nextList)
				s.wasTold("replace [a b]", "up", "down")
			})
		})
	}
}

func TestWhatTravelsAsJSONIsListedInPages(t *testing.T) {
	followResource(t, Namespaces(), func(s *script) {
		s.expect("list").page("more", "a")
		s.expect("list more").page("", "b")
		s.expect("watch 10").accept().send("ERROR", statusJSON(http.StatusGone))
		s.expect("list")
		s.wasTold("replace [a b]", "up", "down")
	})
}

func TestHalfAListReplacesNothing(t *testing.T) {
	follow(t, func(s *script) {
		s.expect("stream").refuse(http.StatusUnprocessableEntity)
		s.expect("list").page("more", "a")
		s.expect("list more").refuse(http.StatusGone)
		s.expect("stream")
		s.wasTold("down")
	})
}

func TestRetriesSlowDownButNeverStop(t *testing.T) {
	follow(t, func(s *script) {
		var pause time.Duration
		for range 20 {
			failed := time.Now()
			s.expect("stream").refuse(http.StatusTooManyRequests)
			pause = time.Since(failed)
		}
		if limit := retryBackoff().Cap; pause < limit || pause > 2*limit {
			s.Errorf("the last pause was %s, want about %s", pause, limit)
		}
	})
}
