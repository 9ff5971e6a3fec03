package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a program that a Cluster started.
type Process struct {
	LogFile string
	command *exec.Cmd
	exited  chan struct{}
}

// environment holds nothing of the user's, so that no program can find their cluster.
func (c *Cluster) environment(extra ...string) []string {
	path := Tool("E2E_BIN") + string(os.PathListSeparator) + Tool("E2E_K8S_BIN") + string(os.PathListSeparator) + os.Getenv("PATH")
	// Given an empty kubeconfig, client-go would try localhost:8080, which may be the user's. It cannot dial this address.
	const noServer = "KUBERNETES_MASTER=://"
	return append([]string{"HOME=" + c.Dir, "PATH=" + path, noServer, "GORACE=halt_on_error=1 atexit_sleep_ms=0"}, extra...)
}

// Command prepares a short-lived program, such as kubectl, to run as the administrator.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = c.environment(append(S3Environment(), "KUBECONFIG="+c.Kubeconfig)...)
	return command
}

// Kubectl is Command for kubectl, which finds the plugin under test.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	return c.Command(ctx, Tool("E2E_K8S_BIN", "kubectl"), args...)
}

// Spawn starts a program that lasts until it is stopped, with its output in a file.
func (c *Cluster) Spawn(env []string, program string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(c.Dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.Command(program, args...)
	command.Env, command.Dir, command.Stdout, command.Stderr = c.environment(env...), c.Dir, log, log
	command.SysProcAttr = childAttributes()
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &Process{LogFile: log.Name(), command: command, exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // ExitCode has the result.
		close(p.exited)
	}()
	c.processes = append(c.processes, p)
	return p, nil
}

// Await waits until ready, and fails with the log if the process ends first.
func (p *Process) Await(ctx context.Context, ready func() bool) error {
	err := Poll(ctx, 5*time.Minute, func() bool { return p.Exited() || ready() })
	if err == nil && p.Exited() {
		err = fmt.Errorf("exit status %d", p.ExitCode())
	}
	if err != nil {
		return fmt.Errorf("waiting for %s: %w\n%s", filepath.Base(p.command.Path), err, p.LogTail())
	}
	return nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// ExitCode waits for the process to end. It is -1 after a signal.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.command.ProcessState.ExitCode()
}

// Terminate sends SIGTERM and does not wait.
func (p *Process) Terminate() { _ = p.command.Process.Signal(syscall.SIGTERM) }

// PeakMB is the kernel's high-water mark of resident memory, in millions of bytes.
func (p *Process) PeakMB() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, fmt.Errorf("measuring memory needs Linux: %w", err)
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(line, &kibibytes)
	return kibibytes * 1024 / 1e6, err
}

// Kill sends SIGKILL and waits.
func (p *Process) Kill() {
	_ = p.command.Process.Kill()
	<-p.exited
}

// Log is all that the process has written.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.LogFile)
	return string(text)
}

// LogTail is the end of the log, for error messages.
func (p *Process) LogTail() string {
	text := p.Log()
	return text[max(0, len(text)-4000):]
}

// reservations keeps the sockets of FreeAddress open until the program ends.
var reservations sync.Map

// FreeAddress returns an unused loopback address for TCP. The port lies below the ephemeral range, so that no outgoing connection
// takes it before the caller listens. A UDP socket of the same number keeps any other call from returning it, in any program.
func FreeAddress() string {
	var err error
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 20000+rand.N(12000))
		var reservation net.PacketConn
		if reservation, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		reservations.Store(address, reservation)
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
	panic(fmt.Sprintf("no free port on loopback: %v", err))
}
