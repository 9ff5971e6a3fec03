package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	checkFolder = formatFolder + "/_check"
	// partsProbe lies among the parts, since the right to delete may be limited to those. No part is outside a namespace's folder.
	partsProbe   = formatFolder + "/_parts/_check"
	probeContent = "ttlgc wrote this file to check the store. It may be removed.\n"

	errLosesWrites cause = "the store accepts a file, and then does not give it back as it was written: see to any cache or proxy before it"
	errBadLists    cause = "the store's lists lack a file that it has just taken, so records could not be found: use another store"
	errIgnores     cause = "the store accepts a delete, and keeps the file"
)

// CheckOptions say what the daemon will ask of the store.
type CheckOptions struct {
	Expires bool // --archive-keep is set.
}

// Check readies the store for writing, and tries with a small file all that the daemon does there.
// The error is for the log, and Cause gives what tenants may read of it.
// The warnings are for what works only in part, and tenants may read them too.
func (a *Archive) Check(ctx context.Context, options CheckOptions) (warnings []string, _ error) {
	a.checking.Lock()
	defer a.checking.Unlock()
	if err := a.store.prepare(ctx); err != nil {
		return nil, err
	}
	// A check that fails is soon made again. It keeps its name, or a store that cannot delete would fill up with probes.
	if a.probe == "" {
		a.probe = strings.ToLower(rand.Text())
	}
	key := checkFolder + "/" + a.probe
	if err := a.store.put(ctx, key, sectionOf([]byte(probeContent))); err != nil {
		return nil, fmt.Errorf("writing a test file: %w", err)
	}
	if err := a.examineProbe(ctx, key); err != nil {
		_ = a.store.remove(ctx, key) // If it stays, the next check uses it.
		return nil, err
	}
	warnings = a.store.warnings()
	switch err := a.removeProbe(ctx, key); {
	case err == nil:
		removeAbandoned(ctx, a.store, checkFolder)
	case !isRefusal(err):
		return nil, fmt.Errorf("removing a test file: %w", err)
	case options.Expires:
		warnings = append(warnings, "--archive-keep cannot erase records: "+Cause(err))
	}
	if err := a.store.put(ctx, partsProbe, sectionOf(nil)); err != nil {
		return nil, fmt.Errorf("writing a test file among the parts: %w", err)
	}
	if err := a.store.remove(ctx, partsProbe); isRefusal(err) {
		warnings = append(warnings, "the parts of records stay in the store after their use: "+Cause(err))
	} else if err != nil {
		return nil, fmt.Errorf("removing a test file among the parts: %w", err)
	}
	a.probe = ""
	return warnings, nil
}

// isRefusal is true for the failure of a removal in a store that otherwise works.
func isRefusal(err error) bool {
	switch known, _ := errors.AsType[cause](err); known {
	case errMayNotDelete, errAnonymous, errPermissions, errLocked, errNotErased, errIgnores:
		return true
	default:
		return statusOf(err) == http.StatusMethodNotAllowed
	}
}

func (a *Archive) examineProbe(ctx context.Context, key string) error {
	if b, isBucket := a.store.(*bucket); isBucket {
		// The answer to a second write shows whether later ones must look for the file first. If it fails, they go on doing so.
		_ = b.putIfAbsent(ctx, key, sectionOf([]byte(probeContent)))
	}
	if err := a.readProbe(ctx, key); err != nil {
		return fmt.Errorf("reading a test file: %w", err)
	}
	if err := a.listProbe(ctx); err != nil {
		return fmt.Errorf("listing a test file: %w", err)
	}
	return nil
}

func (a *Archive) readProbe(ctx context.Context, key string) error {
	content, err := a.store.open(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return errLosesWrites
	} else if err != nil {
		return err
	}
	defer content.Close()
	text, err := io.ReadAll(io.NewSectionReader(content, 0, min(content.size(), int64(len(probeContent))+1)))
	if err == nil && string(text) != probeContent {
		return errLosesWrites
	}
	return err
}

// listProbe lists as searches do: by the start of a name, and from a name onwards.
func (a *Archive) listProbe(ctx context.Context) error {
	prefix := a.probe[:len(a.probe)-1]
	for one, err := range a.store.list(ctx, checkFolder, listOptions{prefix: prefix, after: prefix}) {
		if err != nil || one.name == a.probe {
			return err
		}
	}
	return errBadLists
}

func (a *Archive) removeProbe(ctx context.Context, key string) error {
	if err := a.store.remove(ctx, key); err != nil {
		return err
	}
	switch _, err := a.store.stat(ctx, key); {
	case err == nil:
		return errIgnores
	case errors.Is(err, ErrNotFound):
		return nil
	default:
		return err
	}
}

// removeAbandoned removes what a crash has left in a folder, as far as it can.
func removeAbandoned(ctx context.Context, s store, folder string) {
	const abandonedAfter = time.Hour // Another replica may be using a newer file.
	for one, err := range s.list(ctx, folder, listOptions{withTimes: true}) {
		if err == nil && !one.written.IsZero() && time.Since(one.written) > abandonedAfter && s.remove(ctx, folder+"/"+one.name) != nil {
			return
		}
	}
}
