package cluster

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:embed sandbox.sh
var sandboxScript string

// enterScript joins the cgroups that its input names. It does so before it makes the namespaces, which take those as their roots.
const enterScript = `set -e
while read -r cgroup; do echo $$ >"$cgroup/cgroup.procs"; done
exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --propagation private sh -c "$0" sandbox "$@"`

// InSandbox reports whether RunInSandbox started this program.
func InSandbox() bool { return os.Getenv("E2E_SANDBOX") != "" && os.Getppid() == 1 }

// RunInSandbox runs a command in namespaces and cgroups of its own, where a kubelet changes no setting of the machine and reaches
// no network. Once the command or ctx has ended, no process, mount, cgroup or file is left. The command is still the real root,
// so this is no security boundary.
func RunInSandbox(ctx context.Context, args ...string) (err error) {
	dir, err := os.MkdirTemp("", "ttlgc-node-")
	if err != nil {
		return err
	}
	cgroups, err := makeCgroups(filepath.Base(dir))
	// Only an empty cgroup can be removed, so the folder goes after the last process that could write to it.
	defer func() { err = errors.Join(err, removeCgroups(cgroups), os.RemoveAll(dir)) }()
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, "sh", append([]string{"-c", enterScript, sandboxScript}, args...)...)
	command.Env = append(os.Environ(), "E2E_SANDBOX="+dir, "E2E_NODE_IP="+nodeIP)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(strings.Join(cgroups, "\n")+"\n"), os.Stdout, os.Stderr
	command.SysProcAttr = childAttributes()
	return command.Run()
}

// makeCgroups makes one beneath this program's own in each hierarchy of version 1. It returns those that it made, also with an error.
func makeCgroups(name string) (made []string, err error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		controllers := strings.TrimPrefix(fields[1], "name=")
		if controllers == "" {
			continue // This is the hierarchy of version 2, which the sandbox does not mount.
		}
		cgroup := filepath.Join("/sys/fs/cgroup", controllers, fields[2], name)
		if err := os.Mkdir(cgroup, 0o755); err != nil {
			return made, err
		}
		made = append(made, cgroup)
		if err := prepareCgroup(cgroup, strings.Split(controllers, ",")); err != nil {
			return made, err
		}
	}
	return made, nil
}

func prepareCgroup(cgroup string, controllers []string) (err error) {
	if slices.Contains(controllers, "cpuset") { // A new one has no processors and no memory, and admits no process.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			inherited, readErr := os.ReadFile(filepath.Join(filepath.Dir(cgroup), file))
			err = errors.Join(err, readErr, os.WriteFile(filepath.Join(cgroup, file), inherited, 0))
		}
	}
	if slices.Contains(controllers, "cpu") { // On a busy machine, the whole cluster would otherwise weigh as much as one thread.
		err = errors.Join(err, os.WriteFile(filepath.Join(cgroup, "cpu.shares"), []byte("4096"), 0))
	}
	return err
}

// removeCgroups removes them with all that the kubelet made beneath, as soon as the kernel has ended their processes.
func removeCgroups(cgroups []string) error {
	var err error
	_ = Poll(context.Background(), time.Minute, func() bool { // err has the last attempt's result.
		err = nil
		for _, cgroup := range cgroups {
			err = errors.Join(err, removeCgroup(cgroup))
		}
		return err == nil
	})
	if err != nil {
		return fmt.Errorf("removing the sandbox's cgroups: %w", err)
	}
	return nil
}

func removeCgroup(cgroup string) error {
	entries, err := os.ReadDir(cgroup)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(cgroup, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(cgroup))
}
