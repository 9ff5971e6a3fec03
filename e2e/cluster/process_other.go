//go:build !linux

package cluster

import "syscall"

// childAttributes leaves a child in its parent's process group, so that Ctrl-C ends both.
func childAttributes() *syscall.SysProcAttr { return nil }
