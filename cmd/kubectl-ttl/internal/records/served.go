package records

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// servedRecords reads through the cluster's API archive.ttlgc.dev, so that the user needs no credentials for the store.
type servedRecords struct{ client *informers.Client }

// recordsThroughCluster returns the config even if the API is missing, since live Pods may do without it.
func (r *Reader) recordsThroughCluster(ctx context.Context) (recordSource, *verdict.Judge, error) {
	if r.namespaceUID != "" {
		return nil, nil, errors.New("--namespace-uid needs --archive: the cluster serves only the records of the present Namespace")
	}
	judge, _, err := r.conn.ConfigOrDefault(ctx)
	if err == nil {
		err = r.conn.Discover(ctx, judge)
	}
	if err != nil {
		return nil, nil, err
	}
	// This group is discovered apart, so that no other command waits for it.
	discovered, err := r.conn.Client.Discover(ctx, []string{archiveapi.Resource().Group})
	if err != nil {
		return nil, judge, err
	}
	switch _, served, err := discovered.Find(archiveapi.Resource().GroupResource().String()); {
	case err != nil:
		return nil, judge, fmt.Errorf("the cluster's API for records is installed, but does not answer: %w", err)
	case !served:
		return nil, judge, errors.New("this cluster does not serve records. Its administrator can turn that on with the chart's values " +
			"archive.url and archive.api.enabled; with access to the store, give --archive URL instead")
	}
	return servedRecords{r.conn.Client}, judge, nil
}

func decodeReply(ctx context.Context, request *rest.Request, into any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

func (api servedRecords) find(ctx context.Context, namespace string, filter archive.Filter,
	limit int) (runs []archive.Run, more bool, _ error) {
	selected := fields.Set{}
	for field, value := range map[string]string{
		archiveapi.ResourceField: filter.Resource, archiveapi.NameField: filter.Name, archiveapi.OutcomeField: filter.Outcome,
		archiveapi.UIDField: filter.UID,
	} {
		if value != "" {
			selected[field] = value
		}
	}
	for next := ""; ; {
		var page archiveapi.List
		request := api.client.Request(http.MethodGet, archiveapi.Resource(), namespace).
			Param("fieldSelector", selected.AsSelector().String()).Param(archiveapi.SinceParameter, cli.Timestamp(filter.Since)).
			Param("limit", strconv.Itoa(min(limit-len(runs), archiveapi.LargestPage))).Param("continue", next)
		if err := decodeReply(ctx, request, &page); err != nil {
			return nil, false, err
		}
		for _, record := range page.Items {
			runs = append(runs, record.Spec)
		}
		if next = page.Continue; next == "" || len(runs) >= limit {
			return runs, next != "", nil
		}
	}
}

func (api servedRecords) request(run *archive.Run) *rest.Request {
	return api.client.Request(http.MethodGet, archiveapi.Resource(), run.Namespace).Name(run.ID)
}

func (api servedRecords) get(ctx context.Context, run archive.Run) (*archive.Run, error) {
	var record archiveapi.Record
	if err := decodeReply(ctx, api.request(&run), &record); err != nil {
		return nil, err
	}
	return &record.Spec, nil
}

func (api servedRecords) copyLog(ctx context.Context, out io.Writer, run *archive.Run, c archive.Container) error {
	request := api.request(run).SubResource("log").Param(archiveapi.PodParameter, c.Pod).Param(archiveapi.ContainerParameter, c.Name).
		Param(archiveapi.PreviousParameter, strconv.FormatBool(c.Previous))
	if c.Attempt != 0 {
		request.Param(archiveapi.AttemptParameter, strconv.Itoa(c.Attempt)).Param(archiveapi.PodUIDParameter, c.PodUID)
	}
	log, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	copied, err := io.Copy(out, log)
	if err == nil && copied != c.Log.Bytes { // The API server can end a broken reply as if it were whole.
		err = fmt.Errorf("only %d of its %d bytes came", copied, c.Log.Bytes)
	}
	return err
}
