package archiveapi

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/ttlgc/ttlgc/gc/archive"
)

// parseQuery reads the parameters of a list.
func parseQuery(r *http.Request) (query archive.Query, _ error) {
	given := r.URL.Query()
	bad := func(format string, args ...any) (archive.Query, error) {
		return query, apierrors.NewBadRequest(fmt.Sprintf(format, args...))
	}
	if watch := given.Get("watch"); watch != "" && watch != "false" && watch != "0" {
		return query, apierrors.NewMethodNotSupported(Resource().GroupResource(), "watch")
	}
	var err error
	if query.Labels, err = labels.Parse(given.Get("labelSelector")); err != nil {
		return bad("%v", err)
	}
	limit, err := strconv.Atoi(cmp.Or(given.Get("limit"), "0"))
	if query.Limit = min(cmp.Or(limit, LargestPage), LargestPage); err != nil || limit < 0 {
		return bad("limit is not a whole number")
	}
	after, err := base64.RawURLEncoding.DecodeString(given.Get("continue"))
	if query.After = string(after); err != nil {
		return bad("continue is not what an earlier page gave")
	}
	for name, moment := range timesOf(&query.Filter) {
		if *moment, err = time.Parse(time.RFC3339, given.Get(name)); err != nil && given.Get(name) != "" {
			return bad("%s is not an RFC 3339 time", name)
		}
	}
	selector, err := fields.ParseSelector(given.Get("fieldSelector"))
	if err != nil {
		return bad("%v", err)
	}
	selectable := fieldsOf(&query.Filter)
	for _, term := range selector.Requirements() {
		if selectable[term.Field] == nil || term.Operator == selection.NotEquals {
			return bad("records are selected with = on the fields %s, %s, %s and %s", ResourceField, NameField, OutcomeField, UIDField)
		}
		*selectable[term.Field] = term.Value
	}
	if query.Name != "" && query.Resource == "" {
		return bad("%s needs %s too, such as jobs.batch", NameField, ResourceField)
	}
	return query, nil
}

func fieldsOf(f *archive.Filter) map[string]*string {
	return map[string]*string{
		ResourceField: &f.Resource, NameField: &f.Name, OutcomeField: &f.Outcome, UIDField: &f.UID,
		SchedulerResourceField: &f.Scheduler.Resource, SchedulerNameField: &f.Scheduler.Name,
		DescendantResourceField: &f.Descendant.Resource, DescendantNameField: &f.Descendant.Name,
	}
}

func timesOf(f *archive.Filter) map[string]*time.Time {
	return map[string]*time.Time{SinceParameter: &f.Since, BeforeParameter: &f.Before}
}

// Parameters are those of a list that asks for a query's Filter and Limit. Its After is what the last page gave to continue by.
func Parameters(query archive.Query) url.Values {
	given, selected := url.Values{"limit": {strconv.Itoa(query.Limit)}, "continue": {query.After}}, fields.Set{}
	for field, value := range fieldsOf(&query.Filter) {
		if *value != "" {
			selected[field] = *value
		}
	}
	given.Set("fieldSelector", selected.AsSelector().String())
	for name, moment := range timesOf(&query.Filter) {
		if !moment.IsZero() {
			given.Set(name, moment.UTC().Format(time.RFC3339))
		}
	}
	if query.Labels != nil {
		given.Set("labelSelector", query.Labels.String())
	}
	return given
}
