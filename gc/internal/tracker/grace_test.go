package tracker

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/ttlgc/ttlgc/gc/grace"
)

const (
	ofCronJob  = "metadata: {ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, uid: nightly, controller: true}]}"
	ofJobSet   = "metadata: {ownerReferences: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: a, uid: set, controller: true}]}"
	hourField  = ", spec: {ttlSecondsAfterFinished: 3600}"
	almostADay = day - time.Minute
)

func rule(fields string) string { return "rules: [{name: jobs, resources: [jobs], " + fields + "}]" }

func teamRule(fields string) string { return "spec: {" + rule(fields) + "}" }

func annotated(key, value string) string {
	return fmt.Sprintf("annotations: {ttlgc.dev/%s: %q}", key, value)
}

func cronJobWith(key, value string) string { return "metadata: {" + annotated(key, value) + "}" }

// settled starts a world whose first start is two days old. It has the Job old, which finished three days ago and has those fields.
func settled(t *testing.T, start inputs, fields string) *world {
	w := newWorld(t, start)
	w.start()
	w.add("old", time.Minute, fields)
	w.after(3 * day)
	return w
}

func inBubbles(t *testing.T, plays map[string]func(t *testing.T)) {
	for name, play := range plays {
		t.Run(name, func(t *testing.T) { synctest.Test(t, play) })
	}
}

func TestAChangeThatMakesObjectsOverdueWaits(t *testing.T) {
	good, typo := rule("ttl: 30d"), rule("ttl: 30m")
	inBubbles(t, map[string]func(*testing.T){
		"for a day, newer work included": func(t *testing.T) {
			w := settled(t, inputs{config: good}, "")
			w.config = typo
			w.add("new", 0, "")
			w.add("own", 0, "metadata: {"+annotated("ttl", "1h")+"}")
			w.after(almostADay, "own")
			if waiting := w.inGrace(); waiting.Objects != 2 || waiting.Until != w.clock.Now().Add(time.Minute) {
				t.Errorf("it reports %+v", waiting)
			}
			w.after(time.Minute, "old", "new")
		},
		"at the first start": func(t *testing.T) {
			w := newWorld(t, inputs{config: typo})
			w.add("old", day, "")
			w.start()
			w.after(almostADay)
			w.after(time.Minute, "old")
		},
		"while other rules go on": func(t *testing.T) {
			const other = "rules: [{name: other, resources: [jobs], selector: other, ttl: 1h}, {name: jobs, resources: [jobs], ttl: "
			w := settled(t, inputs{config: other + "30d}]"}, "")
			w.config = other + "30m}]"
			w.add("other", 0, "metadata: {labels: {other: x}}")
			w.after(time.Hour, "other")
		},
		"and one that makes nothing overdue holds up nothing": func(t *testing.T) {
			w := settled(t, inputs{config: good}, "")
			w.config = rule("ttl: 3d2h")
			w.after(2*time.Hour, "old")
		},
		"not even a backlog that is being deleted": func(t *testing.T) {
			w := settled(t, inputs{config: rule("ttl: 4d")}, "")
			w.tracker.SetPause("test", "so that there is a backlog")
			w.after(2 * day)
			w.config, w.namespace = rule("ttl: 4d, selector: '!x'")+", maxTerminating: 5", annotated("ttl", "failed=1h")
			w.after(time.Minute)
			w.tracker.SetPause("test", "")
			w.after(0, "old")
		},
		"never ends only on approval": func(t *testing.T) {
			w := settled(t, inputs{config: good}, "")
			w.config = "grace: never, " + typo
			w.after(9 * day)
			w.approved = w.tracker.Judge().Grace.Approval()
			w.after(0, "old")
		},
		"0 turns it off": func(t *testing.T) {
			w := settled(t, inputs{config: "grace: 0, " + good}, "")
			w.config = "grace: 0, " + typo
			w.after(0, "old")
		},
		"also if a hold that ends kept them": func(t *testing.T) {
			w := settled(t, inputs{config: good}, "metadata: {"+annotated("hold-until", "2030-01-04T14:00:00Z")+"}")
			w.config = typo
			w.after(almostADay)
			w.after(time.Minute, "old")
		},
		"but the release of an object's own hold does not": func(t *testing.T) {
			w := settled(t, inputs{config: typo}, "metadata: {"+annotated("hold", "x")+"}")
			w.namespace = annotated("ttl", "failed=1h")
			w.after(time.Minute)
			w.edit("old", func(job *batchv1.Job) { job.Annotations = nil })
			w.after(0, "old")
		},
		"nor a run that a newer one pushes out": func(t *testing.T) {
			w := settled(t, inputs{config: rule("ttl: 5m, keepLast: 1")}, "")
			w.config += ", maxTerminating: 5"
			w.after(time.Minute)
			w.add("new", 0, "")
			w.after(0, "old")
		},
		"a scheduler's typo hands no parked run to Kubernetes, nor a newer one": func(t *testing.T) {
			w := settled(t, inputs{cronJob: cronJobWith("ttl", "30d")}, ofCronJob+hourField)
			w.cronJob = cronJobWith("ttl", "30m")
			w.after(time.Minute)
			w.add("new", 0, ofCronJob+hourField)
			w.after(almostADay - time.Minute)
			w.after(time.Minute, "old", "new")
		},
	})
}

func TestAWaitRestartsOnlyForFurtherObjects(t *testing.T) {
	inBubbles(t, map[string]func(*testing.T){
		"not for a new annotated CronJob every hour, nor a restart": func(t *testing.T) {
			w := settled(t, inputs{config: rule("ttl: 30d")}, "")
			w.namespace = annotated("ttl", "30m")
			for hour := range 23 {
				w.add(fmt.Sprint("new", hour), 0, "")
				w.cronJob = cronJobWith("ttl", fmt.Sprint(hour+1, "d"))
				w.after(time.Hour)
				if hour%5 == 0 {
					w.start()
				}
			}
			w.after(time.Hour, slices.Collect(maps.Keys(w.jobs))...)
		},
		"for a second typo": func(t *testing.T) {
			w := settled(t, inputs{config: rule("ttl: 30d")}, "")
			w.config = rule("ttl: 2d")
			w.add("new", 0, "")
			w.after(20 * time.Hour)
			w.config = rule("ttl: 2h")
			w.after(almostADay)
			w.after(time.Minute, "old", "new")
		},
		"for a change while it was down": func(t *testing.T) {
			w := settled(t, inputs{config: rule("ttl: 30d")}, "")
			w.config = rule("ttl: 30m")
			w.after(20 * time.Hour)
			w.stop()
			w.config = rule("ttl: 20m")
			w.start()
			w.after(almostADay)
			w.after(time.Minute, "old")
		},
		"and one that ended while it was down is over": func(t *testing.T) {
			w := settled(t, inputs{config: rule("ttl: 30d")}, "")
			w.config = rule("ttl: 30m")
			w.after(20 * time.Hour)
			w.stop()
			w.after(5 * time.Hour)
			w.start()
			w.after(0, "old")
		},
	})
}

func TestTakingAChangeBackEndsItsWait(t *testing.T) {
	inBubbles(t, map[string]func(*testing.T){
		"and what has expired meanwhile goes": func(t *testing.T) {
			for _, typo := range []inputs{{config: rule("ttl: 4m")}, {config: rule("ttl: 3d1h"), policy: teamRule("ttl: 4m")}} {
				w := settled(t, inputs{config: rule("ttl: 3d1h")}, "")
				w.add("newer", day, "")
				w.inputs = typo
				w.after(2 * time.Hour)
				w.inputs = inputs{config: rule("ttl: 3d1h")}
				w.after(0, "old")
			}
		},
		"as does mending it": func(t *testing.T) {
			w := settled(t, inputs{}, "")
			w.policy = teamRule("ttl: 4m")
			w.after(time.Hour)
			w.policy = teamRule("ttl: 3d2h")
			w.after(time.Hour, "old")
		},
		"but not the loss of the objects that started it": func(t *testing.T) {
			w := settled(t, inputs{}, "")
			w.policy = teamRule("ttl: 30m")
			w.after(time.Minute)
			w.remove("old")
			w.add("new", 0, "")
			w.cronJob = cronJobWith("ttl", "1d")
			w.after(almostADay-time.Minute, "old")
		},
	})
}

func TestApproval(t *testing.T) {
	good, typo := rule("ttl: 30d"), rule("ttl: 30m")
	hashOf := func(w *world) string { return w.loadConfig().Hash() }
	inBubbles(t, map[string]func(*testing.T){
		"is shipped with the config, also at the first start": func(t *testing.T) {
			w := newWorld(t, inputs{config: typo})
			w.add("old", day, "")
			w.approved = hashOf(w)
			w.start()
			w.after(0, "old")
		},
		"outlasts a dry run": func(t *testing.T) {
			w := settled(t, inputs{config: typo, dryRun: true}, "")
			w.approved, w.dryRun = hashOf(w), false
			w.after(0, "old")
		},
		"of the config covers no Namespace's change": func(t *testing.T) {
			w := settled(t, inputs{config: good}, "")
			w.approved, w.namespace = hashOf(w), annotated("ttl", "30m")
			w.after(time.Hour)
			w.approved = w.latestChange()
			w.after(0, "old")
		},
		"counts once, and can be given anew": func(t *testing.T) {
			w := settled(t, inputs{config: good}, "")
			w.config = typo
			w.approved = hashOf(w)
			w.after(0, "old")
			for range 2 { // the second time, the rollback brings HASH@TIME with it
				approved := w.approved
				w.config, w.approved = good, ""
				w.add("later", 0, "")
				w.after(day)
				w.config, w.approved = typo, approved
				w.after(time.Hour)
				w.approved = w.tracker.Judge().Grace.Approval()
				w.after(0, "later")
			}
		},
		"of a Namespace or a policy covers both sources, but not the next change": func(t *testing.T) {
			w := settled(t, inputs{config: good}, "")
			w.add("new", time.Hour, "")
			w.config = rule("ttl: 2d")
			w.after(0)
			w.policy = "metadata: {" + annotated("approved", w.latestChange()) + "}"
			w.after(0, "old")
			w.config = typo
			w.after(time.Minute)
			w.namespace = annotated("approved", w.latestChange())
			w.after(0, "new")
		},
		"in advance never counts": func(t *testing.T) {
			w := settled(t, inputs{config: good}, "")
			w.approved = grace.ApprovalUpTo(w.clock.Now().Add(2 * time.Hour))
			w.namespace = annotated("approved", w.approved)
			w.after(time.Minute)
			w.config = typo
			w.after(almostADay)
		},
		"is what makes a shorter grace take effect early": func(t *testing.T) {
			w := settled(t, inputs{config: "grace: 7d, " + good}, "")
			w.config = "grace: 7d, " + typo
			w.after(day)
			w.config = "grace: 0, " + typo
			w.after(day)
			w.start()
			w.after(day)
			w.approved = w.tracker.Judge().Grace.Approval()
			w.after(0, "old")
		},
		"which otherwise waits for the old one to run out": func(t *testing.T) {
			w := settled(t, inputs{config: "grace: 2d, " + good}, "")
			w.config = "grace: 0, " + good
			w.after(day)
			w.config = "grace: 0, " + typo
			w.after(almostADay)
			w.after(time.Minute, "old")
		},
	})
}

func TestLostTimesAreDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, inputs{config: rule("ttl: 30m"), policy: teamRule("ttl: 30d")})
		w.approved = w.loadConfig().Hash()
		w.start()
		w.add("old", 0, "")
		w.after(3 * day)
		w.policy = ""
		w.after(time.Hour)
		loseStatus(w)
		w.after(almostADay)
		w.after(time.Minute, "old")
	})
}

// change alters one input of a default's verdict. The world that it starts from keeps the Jobs, which have those fields.
type change struct {
	start  inputs
	fields string
	make   func(w *world)
}

// everyChange lists the inputs of a default's verdict, each with a change that makes an old Job overdue.
// The only other inputs are the time, and the Job's own fields and those of its group's other members.
func everyChange() map[string]change {
	long, short := rule("ttl: 30d"), rule("ttl: 30m")
	config := func(from, to, fields string) change {
		return change{inputs{config: from}, fields, func(w *world) { w.config = to }}
	}
	namespace := func(config, from, to string) change {
		return change{inputs{config: config, namespace: from}, "", func(w *world) { w.namespace = to }}
	}
	team := func(config, from, to string) change {
		return change{inputs{config: config, policy: from}, "metadata: {labels: {team: a}}", func(w *world) { w.policy = to }}
	}
	cronJob := func(config, from, to, fields string) change {
		return change{inputs{config: config, cronJob: from}, ofCronJob + fields, func(w *world) { w.cronJob = to }}
	}
	orphaned := func(start inputs, fields string) change {
		return change{start, fields, func(w *world) {
			w.orphan("nightly")
			w.orphan("set")
			w.run(0)
			w.cronJob = ""
		}}
	}
	flux := "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: x}}"
	return map[string]change{
		"a rule's TTL":          config(long, short, ""),
		"a new rule":            config("", short, ""),
		"a rule's selector":     config(rule("ttl: 30m, selector: x"), short, ""),
		"a rule's namespaces":   config(rule("ttl: 30m, namespaces: [x]"), short, ""),
		"a rule's waitFor":      config(rule("ttl: 30m, waitFor: 'false'"), short, ""),
		"a rule's keepLast":     config(rule("ttl: 30m, keepLast: 99"), rule("ttl: 30m, keepLast: 1"), ""),
		"a rule's keepLastFor":  config(rule("ttl: 30m, keepLast: 99"), rule("ttl: 30m, keepLast: 99, keepLastFor: 1h"), ""),
		"a rule's keepAtMost":   config(long, rule("ttl: 30d, keepAtMost: 1"), ""),
		"a rule's ignoreGuards": config(short, rule("ttl: 30m, ignoreGuards: [gitops]"), flux),
		"a rule's archive":      config(rule("ttl: 30m, archive: true"), short, ""),
		"minTTL":                config("minTTL: 30d, "+short, short, ""),
		"maxTTL":                config("", "maxTTL: 30m", "metadata: {"+annotated("ttl", "30d")+"}"),
		"maxTTL, over a field":  config("", "maxTTL: 30m", "metadata: {"+annotated("ttl", "30d")+"}"+hourField),
		"excludeNamespaces":     config("excludeNamespaces: [ci], "+short, short, ""),
		"safeOwners": config(short, "safeOwners: [Thing.example.com], "+short,
			"metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Thing, name: x, uid: x}]}"),
		"dryRun":                  config("dryRun: true, "+short, short, ""),
		"grace, with a typo":      config(long, "grace: 0, "+short, ""),
		"--dry-run":               {inputs{config: short, dryRun: true}, "", func(w *world) { w.dryRun = false }},
		"--namespaces":            {inputs{config: short, outOfScope: true}, "", func(w *world) { w.outOfScope = false }},
		"--archive":               {inputs{config: rule("ttl: 30m, archive: true")}, "", func(w *world) { w.archive = true }},
		"a Namespace's TTL":       namespace(long, "", annotated("ttl", "30m")),
		"the loss of that":        namespace(short, annotated("ttl", "30d"), ""),
		"its mending":             namespace(long, annotated("ttl", "30 years"), annotated("ttl", "30m")),
		"a Namespace's label":     namespace(rule("ttl: 30m, namespaceSelector: env=dev"), "labels: {env: prod}", "labels: {env: dev}"),
		"a Namespace's hold":      namespace(short, annotated("hold", "x"), ""),
		"its hold-until":          namespace(short, annotated("hold-until", "2031-01-01"), annotated("hold-until", "2030-01-01")),
		"its opting out":          namespace(rule("ttl: 30m, archive: true"), "", annotated("archive", "false")),
		"a policy's TTL":          team("", teamRule("ttl: 30d"), teamRule("ttl: 30m")),
		"a policy's selector":     team(short, teamRule("ttl: 30d"), teamRule("ttl: 30d, selector: team=b")),
		"a policy's keepAtMost":   team("", teamRule("ttl: 30d"), teamRule("ttl: 30d, keepAtMost: 1, groupBy: team")),
		"a policy's removal":      team(short, teamRule("ttl: 30d"), ""),
		"a policy's mending":      team("", teamRule("ttl: 30 years"), teamRule("ttl: 30m")),
		"a policy's hold":         team(short, cronJobWith("hold", "x"), ""),
		"a CronJob's TTL":         cronJob("", cronJobWith("ttl", "30d"), cronJobWith("ttl", "30m"), ""),
		"that, over a field":      cronJob("", cronJobWith("ttl", "30d"), "metadata: {}", hourField),
		"a CronJob's hold":        cronJob(short, cronJobWith("hold", "x"), "metadata: {}", ""),
		"a CronJob's loss":        cronJob(short, cronJobWith("ttl", "30d"), "", ""),
		"a run's reference":       orphaned(inputs{config: short, cronJob: cronJobWith("ttl", "30d")}, ofCronJob),
		"a parked run's":          orphaned(inputs{cronJob: cronJobWith("ttl", "30d")}, ofCronJob+hourField),
		"a child's own reference": orphaned(inputs{config: short}, ofJobSet),
	}
}

// Each change is made among Jobs of random ages, with the daemon up or down. Then come restarts, newer Jobs and unrelated changes.
// That the change was a real one shows at the end, when it does delete.
func TestNoChangeDeletesInsideTheGrace(t *testing.T) {
	for name, change := range everyChange() {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(4) {
				synctest.Test(t, func(t *testing.T) { playChange(t, change, seed) })
			}
		})
	}
}

func playChange(t *testing.T, change change, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 20))
	someTime := func(upTo time.Duration) time.Duration {
		return time.Duration(1+random.Int64N(int64(upTo/time.Minute))) * time.Minute
	}
	w := newWorld(t, change.start)
	w.start()
	if seed%3 == 0 && !w.dryRun { // an approval that has been used must not cover what follows
		w.approved = w.loadConfig().Hash()
	}
	w.after(day + time.Minute)
	for i := range 2 + random.IntN(4) {
		w.add(fmt.Sprint("old", i), 0, change.fields)
		w.after(2*time.Hour + someTime(3*time.Hour))
	}
	if seed%2 == 0 {
		w.stop()
	}
	change.make(w)
	if w.tracker == nil {
		w.after(someTime(10 * time.Minute))
		w.start()
	}
	changed := w.config
	for end, step := w.clock.Now().Add(almostADay), 0; w.clock.Now().Before(end); step++ {
		w.after(min(someTime(4*time.Hour), end.Sub(w.clock.Now())))
		switch random.IntN(4) {
		case 0:
			w.start()
		case 1:
			// A field that was never parked acts at once, and so does one that no scheduler ties to the change.
			if !strings.Contains(change.fields, hourField) || w.cronJob != "" {
				w.add(fmt.Sprint("new", step), 0, change.fields)
			}
		case 2:
			if w.config == changed {
				w.config = strings.TrimSuffix("maxTerminating: 5, "+changed, ", ")
			} else {
				w.config = changed
			}
		}
	}
	if w.run(2 * time.Minute); len(w.deleted) == 0 {
		t.Fatalf("seed %d: the change deleted nothing once its grace was over", seed)
	}
}
