package archiveapi

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

// listQuery is what the parameters of a list ask for.
type listQuery struct {
	archive.Query
	isWhole bool
	// metadata has the terms on a record's own name and namespace.
	metadata       fields.Requirements
	selectsNothing bool
	// toolsLabel is a label that the selector requires, and that no record's metadata has.
	toolsLabel string
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}

func parseQuery(given url.Values) (q listQuery, _ error) {
	if watch := given.Get("watch"); watch != "" && watch != "false" && watch != "0" {
		return q, apierrors.NewMethodNotSupported(Resource().GroupResource(), "watch")
	}
	limit, err := strconv.Atoi(cmp.Or(given.Get("limit"), "0"))
	if q.Limit, q.isWhole = min(cmp.Or(limit, LargestPage), LargestPage), limit == 0; err != nil || limit < 0 {
		return q, badRequest("limit is not a whole number")
	}
	after, err := base64.RawURLEncoding.DecodeString(given.Get("continue"))
	if q.After = string(after); err != nil {
		return q, badRequest("continue is not what an earlier page gave")
	}
	for name, moment := range timesOf(&q.Filter) {
		if *moment, err = time.Parse(time.RFC3339, given.Get(name)); err != nil && given.Get(name) != "" {
			return q, badRequest("%s is not an RFC 3339 time, such as 2030-01-31T14:00:00Z", name)
		}
	}
	if err := cmp.Or(q.parseLabels(given), q.parseFields(given.Get("fieldSelector"))); err != nil {
		return q, err
	}
	return q, q.checkFields()
}

func (q *listQuery) parseLabels(given url.Values) error {
	public, err := labels.Parse(given.Get("labelSelector"))
	if err != nil {
		return badRequest("labelSelector: %v", err)
	}
	all, err := labels.Parse(given.Get(RunLabelsParameter))
	if err != nil {
		return badRequest("%s: %v", RunLabelsParameter, err)
	}
	q.Labels, q.toolsLabel = bothSelectors(all, public)
	q.selectsNothing = q.toolsLabel != ""
	return nil
}

func (q *listQuery) parseFields(text string) error {
	selector, err := fields.ParseSelector(text)
	if err != nil {
		return badRequest("fieldSelector: %v", err)
	}
	selectable := fieldsOf(&q.Filter)
	for _, term := range selector.Requirements() {
		switch field, isEqual := selectable[term.Field], term.Operator != selection.NotEquals; {
		case term.Field == IDField || term.Field == NamespaceField:
			if q.metadata = append(q.metadata, term); term.Field == IDField && isEqual {
				_, isID := archive.ResourceOf(term.Value)
				q.ID, q.selectsNothing = term.Value, q.selectsNothing || !isID
			}
		case field == nil:
			return badRequest("records cannot be selected by %q, only by %s and %s",
				term.Field, strings.Join(slices.Sorted(maps.Keys(selectable)), ", "), NamespaceField)
		case !isEqual:
			return badRequest("%s takes = but not !=", term.Field)
		case term.Value == "":
			return badRequest("%s needs a value", term.Field)
		case *field != "" && *field != term.Value:
			return badRequest("%s is given two values", term.Field)
		default:
			*field = term.Value
		}
	}
	return nil
}

func (q *listQuery) checkFields() error {
	for _, pair := range []struct {
		archive.Named
		nameField, resourceField, example string
	}{
		{archive.Named{Resource: q.Resource, Name: q.Name}, NameField, ResourceField, "jobs.batch"},
		{q.Scheduler, SchedulerNameField, SchedulerResourceField, "cronjobs.batch"},
		{q.Descendant, DescendantNameField, DescendantResourceField, "pods"},
	} {
		switch start, _ := pair.Prefix(); {
		case pair.Name != "" && pair.Resource == "":
			return badRequest("%s needs %s too, such as %s", pair.nameField, pair.resourceField, pair.example)
		case strings.Contains(start, "*"):
			return badRequest("%s can have one *, at its end", pair.nameField)
		case pair.Resource != "" && len(validation.IsDNS1123Subdomain(pair.Resource)) > 0:
			return badRequest("%s takes a resource with its group, in lower case, such as %s", pair.resourceField, pair.example)
		}
	}
	if q.Outcome != "" && !slices.Contains(kinds.Outcomes(), kinds.Outcome(q.Outcome)) {
		return badRequest("%s takes one of %v", OutcomeField, kinds.Outcomes())
	}
	return nil
}

// admits reports whether a value of metadata.name or metadata.namespace is selected.
func (q *listQuery) admits(field, value string) bool {
	return !slices.ContainsFunc(q.metadata, func(term fields.Requirement) bool {
		return term.Field == field && (term.Value == value) == (term.Operator == selection.NotEquals)
	})
}

func fieldsOf(f *archive.Filter) map[string]*string {
	return map[string]*string{
		IDField: &f.ID, ResourceField: &f.Resource, NameField: &f.Name, OutcomeField: &f.Outcome, UIDField: &f.UID,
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
		given.Set(RunLabelsParameter, query.Labels.String())
	}
	return given
}
