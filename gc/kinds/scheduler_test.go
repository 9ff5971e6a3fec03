package kinds

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

func TestSchedulerStates(t *testing.T) {
	const day = 24 * time.Hour
	usual := map[Outcome]int64{Succeeded: 3, Failed: 1}
	for _, test := range []struct {
		name, object string
		want         SchedulerState
	}{
		{"cronjob", "{spec: {schedule: '*/5 * * * *', failedJobsHistoryLimit: 0}, status: {active: [{uid: a}, {uid: b}]}}",
			SchedulerState{[]types.UID{"a", "b"}, map[Outcome]int64{Succeeded: 3, Failed: 0}, 5 * time.Minute, false}},
		{"cj", "spec: {schedule: 'CRON_TZ=Mars/Olympus 0 9 * * 1-5'}", SchedulerState{nil, usual, 7 * day / 5, false}},
		{"cronjobs.batch", "spec: {schedule: '0 0 31 2 *'}", SchedulerState{nil, usual, 0, true}},
		{"CronJob", "{spec: {schedule: 'TZ=', successfulJobsHistoryLimit: x}, status: {active: 7}}", SchedulerState{nil, usual, 0, true}},
		{"cwf", "spec: {schedules: ['0 1 * * *', '@daily'], failedJobsHistoryLimit: -1}",
			SchedulerState{nil, map[Outcome]int64{Succeeded: 3, Failed: 1, Cancelled: 1}, day / 2, false}},
		{"cronvcjob", "spec: {schedule: '@hourly', failedJobsHistoryLimit: 2}",
			SchedulerState{nil, map[Outcome]int64{Failed: 2}, time.Hour, false}},
		{"scheduledsparkapp", "spec: {schedule: '@every 10m', successfulRunHistoryLimit: 4}",
			SchedulerState{nil, map[Outcome]int64{Succeeded: 4, Failed: 1}, 10 * time.Minute, false}},
		{"cj", "spec: {schedule: '@daily', suspend: true}", SchedulerState{nil, usual, day, true}},
		{"sj", "metadata: {annotations: {autoscaling.keda.sh/paused: 'true'}}",
			SchedulerState{nil, map[Outcome]int64{Succeeded: 100, Failed: 100}, 300 * time.Millisecond, true}},
		{"raycronjob", "spec: {schedule: '@daily'}", SchedulerState{nil, map[Outcome]int64{}, 0, false}},
		{"scaledjob", "spec: {}", SchedulerState{nil, map[Outcome]int64{Succeeded: 100, Failed: 100}, 300 * time.Millisecond, false}},
		{"sj", "spec: {pollingInterval: 10, maxReplicaCount: 0}",
			SchedulerState{nil, map[Outcome]int64{Succeeded: 100, Failed: 100}, 10 * time.Second, false}},
	} {
		obj := &unstructured.Unstructured{}
		if err := utilyaml.Unmarshal([]byte(test.object), &obj.Object); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(test.want, SchedulerNamed(test.name).Read(obj)); diff != "" {
			t.Errorf("%s %s:\n%s", test.name, test.object, diff)
		}
	}
}

func TestSchedulersMakeBuiltInKinds(t *testing.T) {
	for _, scheduler := range Schedulers() {
		if len(BuiltIn().Of(scheduler.Runs)) == 0 || len(BuiltIn().Of(scheduler.Resource)) > 0 {
			t.Errorf("%s must make a kind that ttlgc deletes, and not be one", scheduler.Resource)
		}
	}
}
