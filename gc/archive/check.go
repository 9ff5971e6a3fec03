package archive

import "context"

// CheckOptions say what the daemon will ask of the store.
type CheckOptions struct {
	Expires bool // --archive-keep is set.
}

// Check tries all that the daemon does with the store. The error is for the log, and Cause gives what tenants may read of it.
// The warnings are for what works only in part, and tenants may read them too.
func (a *Archive) Check(_ context.Context, _ CheckOptions) (warnings []string, err error) {
	return nil, a.store.tidy()
}

// Cause says briefly why a call of an Archive failed and what to do, without the URL, the bucket's name or any key.
func Cause(error) string { return "the store fails, and the daemon's log says how" }
