package node

import (
	"errors"
	"strings"
	"syscall"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
)

// This only asks the kernel what would be allowed, so it changes nothing and sends nothing even if the seal is broken.
func theSandboxIsSealed(n *harness.Node) {
	const writable = 2 // access(2) calls it W_OK.
	for _, path := range []string{"/", "/etc", "/sys/kernel", "/proc/sys/vm/swappiness"} {
		if err := syscall.Access(path, writable); !errors.Is(err, syscall.EROFS) {
			n.T.Errorf("%s is not read-only: %v", path, err)
		}
	}
	for route := range strings.Lines(n.Exec(n.Cluster.Command(n.Ctx, cluster.Tool("E2E_BUSYBOX"), "ip", "route")).Succeeds().Out) {
		if !strings.Contains(route, " dev veth") || strings.HasPrefix(route, "default") {
			n.T.Errorf("this route does not lead to a Pod: %s", route)
		}
	}
}
