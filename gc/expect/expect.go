// Package expect has the checks that unit tests share. Only tests import it.
package expect

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// NoError ends the test if there is one.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal reports how two values differ, and lets the test go on.
func Equal(t testing.TB, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// Is reports an error that does not wrap the wanted one, and lets the test go on.
func Is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}
