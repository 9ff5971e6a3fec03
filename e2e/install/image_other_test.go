//go:build !linux

package install

import (
	"testing"

	"github.com/ttlgc/ttlgc/e2e/harness"
)

func TestTheImageRunsAsDeployed(t *testing.T) { harness.Skip(t, "the image runs only on Linux") }
