package records

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/informers"
)

// servedRecords reads through the cluster's API archive.ttlgc.dev, so that the user needs no credentials for the store.
type servedRecords struct{ client *informers.Client }

func (r *Reader) openThroughCluster(ctx context.Context) error {
	if r.NamespaceUID != "" {
		return errors.New("--namespace-uid needs --archive: the cluster serves only the records of the present Namespace")
	}
	judge, _, err := r.conn.ConfigOrDefault(ctx)
	if err == nil {
		err = r.conn.Discover(ctx, judge)
	}
	if err == nil {
		r.judge, r.source, r.unavailable = judge, servedRecords{r.conn.Client}, requireAPI(ctx, r.conn.Client)
	}
	return err
}

var errNotServed = errors.New("this cluster does not serve records. Its administrator can turn that on with the chart's values " +
	"archive.url and archive.api.enabled; with access to the store, give --archive URL instead")

// requireAPI discovers the group apart, so that no other command waits for it.
func requireAPI(ctx context.Context, client *informers.Client) error {
	discovered, err := client.Discover(ctx, []string{archiveapi.Resource().Group})
	if err != nil {
		return err
	}
	switch _, served, err := discovered.Find(archiveapi.Resource().GroupResource().String()); {
	case err != nil:
		return fmt.Errorf("the cluster's API for records is installed, but does not answer: %w", err)
	case !served:
		return errNotServed
	}
	return nil
}

func decodeReply(result rest.Result, into any) error {
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

const olderAPI = "the cluster's API for records is older than this plugin"

// isBeyondLevelZero is true for a filter that a server without a Level would refuse, disregard, or take for something else.
func isBeyondLevelZero(f archive.Filter) bool {
	return strings.HasSuffix(f.Name, "*") || !f.Before.IsZero() || f.Labels != nil ||
		f.ID != "" || f.Scheduler != archive.Named{} || f.Descendant != archive.Named{}
}

func (api servedRecords) find(ctx context.Context, namespace string, query archive.Query) (page archive.Page, _ error) {
	request := api.client.Request(http.MethodGet, archiveapi.Resource(), namespace)
	for name, values := range archiveapi.Parameters(query) {
		request.Param(name, values[0])
	}
	var list archiveapi.List
	result := request.Do(ctx)
	switch err := decodeReply(result, &list); {
	case apierrors.IsBadRequest(err) && isBeyondLevelZero(query.Filter):
		return page, fmt.Errorf("%w\nThe cluster's API for records may be older than this plugin", err)
	case err != nil:
		return page, err
	case list.Level < archiveapi.Level && isBeyondLevelZero(query.Filter):
		return page, errors.New(olderAPI + " and cannot do this search; upgrade ttlgc, or give --archive")
	case list.Level < archiveapi.Level && query.After == "":
		page.Warnings = []string{olderAPI + ", so it gives no labels and no schedulers, and does not say which records you may not read"}
	}
	for _, saved := range list.Items {
		page.Runs = append(page.Runs, saved.Spec)
	}
	for _, warning := range result.Warnings() {
		if strings.HasPrefix(warning.Text, archiveapi.NoNamespace) {
			return page, errors.New(warning.Text)
		}
		page.Warnings = append(page.Warnings, warning.Text)
	}
	page.Next = list.Continue
	return page, nil
}

func (api servedRecords) request(run *record.Run) *rest.Request {
	return api.client.Request(http.MethodGet, archiveapi.Resource(), run.Namespace).Name(run.ID)
}

func (api servedRecords) Get(ctx context.Context, run record.Run) (*record.Run, error) {
	var saved archiveapi.Record
	if err := decodeReply(api.request(&run).Do(ctx), &saved); err != nil {
		return nil, err
	}
	return &saved.Spec, nil
}
