package harness

import (
	"bytes"
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/prometheus/common/model"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

// Prometheus is a real one on loopback.
type Prometheus struct {
	*Test
	url string
}

// StartPrometheus returns once one with that config is ready.
func StartPrometheus(e *Env, config string) Prometheus {
	e.T.Helper()
	address := cluster.FreeAddress()
	process, err := e.Cluster.Spawn(nil, cluster.Tool("E2E_PROMETHEUS"), "--config.file="+e.File("prometheus.yaml", config),
		"--storage.tsdb.path="+filepath.Join(e.Cluster.Dir, "tsdb"), "--web.listen-address="+address, "--web.enable-remote-write-receiver",
		// Days of samples must fit the head block.
		"--storage.tsdb.min-block-duration=200d", "--storage.tsdb.max-block-duration=200d", "--storage.tsdb.retention.time=10y")
	e.Must(err)
	e.Must(process.Await(e.Ctx, func() bool { return cluster.Healthy(e.Ctx, "http://"+address+"/-/ready") }))
	return Prometheus{&e.Test, "http://" + address}
}

// API decodes the data of a reply from Prometheus' HTTP API.
func (p Prometheus) API(path string, parameters url.Values, data any) {
	p.T.Helper()
	body, err := cluster.Fetch(p.Ctx, p.url+"/api/v1/"+path+"?"+parameters.Encode())
	p.Must(err)
	p.Must(json.Unmarshal(body, &struct{ Data any }{data}))
}

// Query evaluates an expression now.
func (p Prometheus) Query(expression string) model.Vector {
	p.T.Helper()
	var data struct{ Result model.Vector }
	p.API("query", url.Values{"query": {expression}}, &data)
	return data.Result
}

// Series is a metric written as "name label=value...", and its value at each minute.
type Series struct {
	Identity string
	Value    func(minute int) float64
}

// Write sends one sample a minute by remote write. The numbers are those of the fields in that protocol.
func (p Prometheus) Write(start time.Time, minutes int, all []Series) {
	p.T.Helper()
	field := func(message []byte, number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
	}
	var request []byte
	for _, one := range all {
		var encoded []byte
		for _, label := range slices.Sorted(strings.FieldsSeq("__name__=" + one.Identity)) {
			name, value, _ := strings.Cut(label, "=")
			encoded = field(encoded, 1, field(field(nil, 1, []byte(name)), 2, []byte(value)))
		}
		for minute := range minutes {
			sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(one.Value(minute)))
			at := start.Add(time.Duration(minute) * time.Minute).UnixMilli()
			encoded = field(encoded, 2, protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(at)))
		}
		request = field(request, 1, encoded)
	}
	post, err := http.NewRequestWithContext(p.Ctx, http.MethodPost, p.url+"/api/v1/write", bytes.NewReader(s2.EncodeSnappy(nil, request)))
	p.Must(err)
	_, err = cluster.Send(post)
	p.Must(err)
}
