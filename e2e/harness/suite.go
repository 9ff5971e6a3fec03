package harness

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// suiteDir is a folder that the test programs of all packages share, and that the Makefile empties before each run.
// It is "" when a package runs alone.
func suiteDir() string { return os.Getenv("E2E_SUITE") }

// awaitTurn makes the flag -parallel a limit for all packages together, so that they can all run at once without overloading
// the machine, and none leaves it idle while its last test ends. Each running test holds the lock of one of that many files.
// The kernel frees the locks of a program that dies.
func awaitTurn(t *testing.T) {
	t.Helper()
	t.Parallel()
	if suiteDir() == "" {
		return
	}
	turns := flag.Lookup("test.parallel").Value.(flag.Getter).Get().(int)
	for started := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		for turn := range turns {
			if tryLock(t, filepath.Join(suiteDir(), fmt.Sprint("turn-", turn))) {
				t.Logf("%s of this test's time was the wait for its turn", time.Since(started).Round(time.Second))
				return
			}
		}
	}
}

// tryLock reports whether it got the file's lock, which then lasts until the test has cleaned up.
func tryLock(t *testing.T, path string) bool {
	t.Helper()
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			t.Fatal(err)
		}
		return false
	}
	t.Cleanup(func() { _ = file.Close() })
	return true
}

// Note says what a test has or has not covered. `go test` hides the log of a test that passes, so the Makefile prints the notes.
func Note(t *testing.T, text string) {
	t.Helper()
	t.Log(text)
	if suiteDir() == "" {
		return
	}
	file, err := os.OpenFile(filepath.Join(suiteDir(), "notes"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		_, err = fmt.Fprintf(file, "%s: %s\n", t.Name(), text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Skip skips a test, with a Note of the reason.
func Skip(t *testing.T, reason string) {
	t.Helper()
	Note(t, "SKIPPED, since "+reason)
	t.SkipNow()
}
