package archiveapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestAReaderThatHasStoppedIsCutOffOnceItIsInTheWay(t *testing.T) {
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("HTTP ", version), func(t *testing.T) {
			t.Parallel()
			var asked atomic.Int32
			ended := make(chan struct{})
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(plain http.ResponseWriter, _ *http.Request) {
				defer close(ended)
				w := &reply{ResponseWriter: plain}
				defer w.breakIfSlow(func() bool { return asked.Add(1) > 1 })()
				for err := error(nil); err == nil; {
					_, err = w.Write(make([]byte, 1<<20))
				}
			}))
			server.EnableHTTP2 = version == 2
			server.StartTLS()
			defer server.Close()
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
			response, err := server.Client().Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if <-ended; asked.Load() != 2 || response.ProtoMajor != version {
				t.Errorf("it ended after %d questions, in %s", asked.Load(), response.Proto)
			}
		})
	}
}
