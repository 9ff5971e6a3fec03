package cluster

import "syscall"

// childAttributes ends a child with its parent, even a killed one, and keeps Ctrl-C from reaching it first.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
