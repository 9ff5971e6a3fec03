package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

const (
	probeContent = "ttlgc wrote this file to check the store. It may be removed.\n"

	errLosesWrites cause = "the store accepts a file, and then does not give it back as it was written: see to any cache or proxy before it"
	errBadLists    cause = "the store's lists lack a file that it has just taken, so records could not be found: use another store"
	// ErrIgnored says that a file is still there after its removal.
	ErrIgnored cause = "the store accepts a delete, and keeps the file"
)

// Checker checks one store again and again. Its zero value is ready, and it is safe for concurrent use.
type Checker struct {
	mu    sync.Mutex
	probe string // It names the file of a check that has not yet passed.
}

// Findings are what works only in part. Tenants may read the warnings, and the Cause of each refusal.
type Findings struct {
	Warnings []string
	// Refusal is the store's answer if it would not erase the test file, and SecondRefusal if it would not erase the second one.
	Refusal, SecondRefusal error
}

// Check readies a store for writing, and tries each kind of call with a small file in a folder that holds nothing else.
// It then writes and removes a file under a second key, since the right to delete may differ from place to place.
func (c *Checker) Check(ctx context.Context, s Store, folder, secondKey string) (Findings, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := s.prepare(ctx); err != nil {
		return Findings{}, err
	}
	// A check that fails is soon made again. It keeps its name, or a store that cannot delete would fill up with probes.
	if c.probe == "" {
		c.probe = strings.ToLower(rand.Text())
	}
	key := folder + "/" + c.probe
	if err := s.Put(ctx, key, Bytes([]byte(probeContent))); err != nil {
		return Findings{}, fmt.Errorf("writing a test file: %w", err)
	}
	if err := examineProbe(ctx, s, key); err != nil {
		_ = s.Remove(ctx, key) // If it stays, the next check uses it.
		return Findings{}, err
	}
	found := Findings{Warnings: s.warnings()}
	if found.Refusal = removeProbe(ctx, s, key); found.Refusal == nil {
		removeAbandoned(ctx, s, folder)
	} else if !IsRefusal(found.Refusal) {
		return Findings{}, fmt.Errorf("removing a test file: %w", found.Refusal)
	}
	if err := s.Put(ctx, secondKey, Bytes(nil)); err != nil {
		return Findings{}, fmt.Errorf("writing the test file %s: %w", secondKey, err)
	}
	if found.SecondRefusal = s.Remove(ctx, secondKey); found.SecondRefusal != nil && !IsRefusal(found.SecondRefusal) {
		return Findings{}, fmt.Errorf("removing the test file %s: %w", secondKey, found.SecondRefusal)
	}
	c.probe = ""
	return found, nil
}

// IsRefusal is true for the failure of a removal in a store that otherwise works.
func IsRefusal(err error) bool {
	switch known, _ := errors.AsType[cause](err); known {
	case errMayNotDelete, errAnonymous, errPermissions, ErrLocked, ErrNotErased, ErrIgnored:
		return true
	default:
		return statusOf(err) == http.StatusMethodNotAllowed
	}
}

func examineProbe(ctx context.Context, s Store, key string) error {
	if b, isBucket := s.(*bucket); isBucket {
		// The answer to a second write shows whether later ones must look for the file first. If it fails, they go on doing so.
		_ = b.putIfAbsent(ctx, key, Bytes([]byte(probeContent)))
	}
	if err := readProbe(ctx, s, key); err != nil {
		return fmt.Errorf("reading a test file: %w", err)
	}
	if err := listProbe(ctx, s, key); err != nil {
		return fmt.Errorf("listing a test file: %w", err)
	}
	return nil
}

func readProbe(ctx context.Context, s Store, key string) error {
	content, err := s.Open(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return errLosesWrites
	} else if err != nil {
		return err
	}
	defer content.Close()
	text, err := io.ReadAll(io.NewSectionReader(content, 0, min(content.Size(), int64(len(probeContent))+1)))
	if err == nil && string(text) != probeContent {
		return errLosesWrites
	}
	return err
}

// listProbe lists as searches do: by the start of a name, and from a name onwards.
func listProbe(ctx context.Context, s Store, key string) error {
	name := path.Base(key)
	prefix := name[:len(name)-1]
	for one, err := range s.List(ctx, path.Dir(key), ListOptions{Prefix: prefix, After: prefix}) {
		if err != nil || one.Name == name {
			return err
		}
	}
	return errBadLists
}

func removeProbe(ctx context.Context, s Store, key string) error {
	if err := s.Remove(ctx, key); err != nil {
		return err
	}
	switch _, err := s.Stat(ctx, key); {
	case err == nil:
		return ErrIgnored
	case errors.Is(err, ErrNotFound):
		return nil
	default:
		return err
	}
}

// removeAbandoned removes what a crash has left in a folder, as far as it can.
func removeAbandoned(ctx context.Context, s Store, folder string) {
	const abandonedAfter = time.Hour // Another replica may be using a newer file.
	for one, err := range s.List(ctx, folder, ListOptions{WithTimes: true}) {
		if err == nil && !one.Written.IsZero() && time.Since(one.Written) > abandonedAfter && s.Remove(ctx, folder+"/"+one.Name) != nil {
			return
		}
	}
}
