// Package apierr tells the API server's errors apart, and logs those that last.
package apierr

import (
	"errors"
	"net/http"
	"net/url"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Status is the HTTP status of the reply, or 0 if there was none.
func Status(err error) int {
	if failure, found := errors.AsType[*apierrors.StatusError](err); found {
		return int(failure.Status().Code)
	}
	return 0
}

// IsRefusal is true for the answers of RBAC and admission, as opposed to those of a server in trouble.
func IsRefusal(err error) bool {
	status := Status(err)
	return status == http.StatusBadRequest || status == http.StatusForbidden || status == http.StatusUnprocessableEntity
}

// Lasting is a failure that every retry may repeat. The zero value is none.
type Lasting struct{ cause string }

// Log logs a failure once, and again when its cause changes. A nil err ends it.
func (l *Lasting) Log(log *zap.Logger, message string, err error) {
	if err == nil {
		l.cause = ""
		return
	}
	if transport, found := errors.AsType[*url.Error](err); found { // The URL's query differs at each attempt.
		err = transport.Err
	}
	if err.Error() != l.cause {
		l.cause = err.Error()
		log.Warn(message, zap.String("error", l.cause))
	}
}

// Failing reports whether the last call of Log had an error.
func (l *Lasting) Failing() bool { return l.cause != "" }
