package auditor

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	lastSecond    = 253402300799 // A marker's name counts down to it.
	mostRevisions = 9            // The soak gives no run cause for more.
)

// record is the part of record.json that says what is there.
type record struct {
	UID        string
	Containers []struct {
		PodUID string
		Log    struct{ State, Why, File string }
	}
	Objects []struct{ Resource string }
	Gaps    []string
}

// recordPath returns the newest revision that counted as written at that time, by the manual's page on the format.
func (a *Auditor) recordPath(o *object, job facts, by time.Time) (path string) {
	scope := filepath.Join(a.archive, "v1", o.namespace.name, string(o.namespace.uid))
	outcome := map[bool]string{false: "succeeded", true: "failed"}[job.failed]
	marker := fmt.Sprintf("%012d_jobs.batch_%s_%s_%s", lastSecond-job.finished.Unix(), o.name, o.uid, outcome)
	name := fmt.Sprintf("%s_%s_%s", o.name, job.finished.Format("20060102T150405Z"), o.uid)
	written := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.ModTime().After(by)
	}
	for revision, suffix := 1, ""; revision <= mostRevisions; revision, suffix = revision+1, fmt.Sprint("_", revision+1) {
		zipPath := filepath.Join(scope, "runs", "jobs.batch", name+suffix+".zip")
		if written(zipPath) && written(filepath.Join(scope, "by-time", marker+suffix)) {
			path = zipPath
		}
	}
	return path
}

// checkRecord says what is wrong with a Job's record, as that was when the Job or one of its Pods was deleted.
func (a *Auditor) checkRecord(o *object, job facts, c occasion) error {
	path := a.recordPath(o, job, c.now)
	if path == "" {
		return errors.New("it had no record")
	}
	members, err := zip.OpenReader(path)
	if err != nil {
		return fmt.Errorf("its record does not open: %w", err)
	}
	defer members.Close()
	var saved record
	text, err := fs.ReadFile(members, "record.json")
	if err = errors.Join(err, json.Unmarshal(text, &saved)); err != nil || saved.UID != string(o.uid) {
		return fmt.Errorf("its record is not of this run: %w", err)
	}
	a.Counts["records"]++
	pods := 0
	for _, one := range saved.Objects {
		if one.Resource == "pods" {
			pods++
		}
	}
	if pods < job.pods && len(saved.Gaps) == 0 {
		return fmt.Errorf("its record has %d of the %d Pods that its status counts, and no gap", pods, job.pods)
	}
	for _, pod := range o.children {
		if pod.resource == "pods" && pod.facts.ever(window{0, c.watched.from}, facts.isFinished) {
			if err := a.checkLog(pod, saved, members, pod.facts.at(c.read.to).exists); err != nil {
				return fmt.Errorf("the log of %s %w", pod.name, err)
			}
		}
	}
	return nil
}

// checkLog takes a Pod that ended in time for ttlgc to know. Only one that has gone since may be a gap.
func (a *Auditor) checkLog(pod *object, saved record, members fs.FS, stillThere bool) error {
	said := len(saved.Gaps) > 0
	for _, container := range saved.Containers {
		if container.PodUID != string(pod.uid) {
			continue
		}
		log, _ := fs.ReadFile(members, container.Log.File) // One that is missing is empty, and so differs.
		switch {
		case string(log) == LogOf(pod.name):
			a.Counts["logs"]++
			return nil
		case slices.Contains([]string{"complete", "uncertain"}, container.Log.State):
			return fmt.Errorf("is called %s, and is %q", container.Log.State, log)
		}
		said = said || container.Log.Why != ""
	}
	switch {
	case !said:
		return errors.New("is neither in its record nor in its gaps")
	case stillThere:
		return errors.New("could still be read, and is not in its record")
	}
	a.Counts["gaps"]++
	return nil
}
