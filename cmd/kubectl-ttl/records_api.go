package main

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

	"github.com/ttlgc/ttlgc/cmd/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// servedRecords reads through the cluster's API archive.ttlgc.dev, so that the user needs no credentials for the store.
type servedRecords struct{ client *informers.Client }

// recordsThroughCluster returns the config even if the API is missing, since live Pods may do without it.
func (s *invocation) recordsThroughCluster(ctx context.Context) (recordSource, *verdict.Judge, error) {
	if s.archive.namespaceUID != "" {
		return nil, nil, errors.New("--namespace-uid needs --archive: the cluster serves only the records of the present Namespace")
	}
	config, _, err := s.configOrDefault(ctx)
	if err == nil {
		err = s.discover(ctx, config)
	}
	if err != nil {
		return nil, nil, err
	}
	discovered, err := s.client.Discover(ctx, []string{records.Resource().Group}) // apart, so that no other command waits for it
	if err != nil {
		return nil, config, err
	}
	switch _, served, err := discovered.Find(records.Resource().GroupResource().String()); {
	case err != nil:
		return nil, config, fmt.Errorf("the cluster's API for records is installed, but does not answer: %w", err)
	case !served:
		return nil, config, errors.New("this cluster does not serve records. Its administrator can turn that on with the chart's values " +
			"archive.url and archive.api.enabled; with access to the store, give --archive URL instead")
	}
	return servedRecords{s.client}, config, nil
}

func decodeReply(ctx context.Context, request *rest.Request, into any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

func (s servedRecords) find(ctx context.Context, namespace string, filter archive.Filter,
	limit int) (runs []archive.Run, more bool, _ error) {
	selected := fields.Set{}
	for field, value := range map[string]string{
		records.ResourceField: filter.Resource, records.NameField: filter.Name, records.OutcomeField: filter.Outcome,
		records.UIDField: filter.UID,
	} {
		if value != "" {
			selected[field] = value
		}
	}
	for next := ""; ; {
		var page records.List
		request := s.client.Request(http.MethodGet, records.Resource(), namespace).
			Param("fieldSelector", selected.AsSelector().String()).Param(records.SinceParameter, timestamp(filter.Since)).
			Param("limit", strconv.Itoa(min(limit-len(runs), records.LargestPage))).Param("continue", next)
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

func (s servedRecords) request(run *archive.Run) *rest.Request {
	return s.client.Request(http.MethodGet, records.Resource(), run.Namespace).Name(run.ID)
}

func (s servedRecords) get(ctx context.Context, run archive.Run) (*archive.Run, error) {
	var record records.Record
	if err := decodeReply(ctx, s.request(&run), &record); err != nil {
		return nil, err
	}
	return &record.Spec, nil
}

func (s servedRecords) copyLog(ctx context.Context, out io.Writer, run *archive.Run, c archive.Container) error {
	log, err := s.request(run).SubResource("log").Param(records.PodParameter, c.Pod).Param(records.ContainerParameter, c.Name).
		Param(records.PreviousParameter, strconv.FormatBool(c.Previous)).Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	copied, err := io.Copy(out, log)
	if err == nil && copied != c.Log.Bytes { // the API server can end a broken reply as if it were whole
		err = fmt.Errorf("only %d of its %d bytes came", copied, c.Log.Bytes)
	}
	return err
}
