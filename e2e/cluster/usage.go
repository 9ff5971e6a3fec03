package cluster

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// CPUTimes gives the CPU time that the running programs have used, by the names of their files. It is empty except on Linux.
func (c *Cluster) CPUTimes() map[string]time.Duration {
	const (
		userField, systemField = 11, 12 // They count from the field after the program's name.
		tick                   = 10 * time.Millisecond
	)
	times := map[string]time.Duration{}
	for _, p := range c.processes {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
		if err != nil || p.Exited() {
			continue
		}
		var user, system time.Duration
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if _, err := fmt.Sscan(string(fields[userField])+" "+string(fields[systemField]), &user, &system); err == nil {
			times[filepath.Base(p.command.Path)] += (user + system) * tick
		}
	}
	return times
}

// EtcdURL is where etcd serves its clients.
func (c *Cluster) EtcdURL() string { return c.etcdURL }
