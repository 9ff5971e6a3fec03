package archiveapi

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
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
	if given.Get("labelSelector") != "" {
		return bad("records have no labels: select them by the fields %s, %s and %s", ResourceField, NameField, OutcomeField)
	}
	limit, err := strconv.Atoi(cmp.Or(given.Get("limit"), "0"))
	if query.Limit = min(cmp.Or(limit, LargestPage), LargestPage); err != nil || limit < 0 {
		return bad("limit is not a whole number")
	}
	after, err := base64.RawURLEncoding.DecodeString(given.Get("continue"))
	if query.After = string(after); err != nil {
		return bad("continue is not what an earlier page gave")
	}
	if since := given.Get(SinceParameter); since != "" {
		if query.Since, err = time.Parse(time.RFC3339, since); err != nil {
			return bad("%s is not an RFC 3339 time", SinceParameter)
		}
	}
	selector, err := fields.ParseSelector(given.Get("fieldSelector"))
	if err != nil {
		return bad("%v", err)
	}
	selectable := map[string]*string{ResourceField: &query.Resource, NameField: &query.Name,
		OutcomeField: &query.Outcome, UIDField: &query.UID}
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
