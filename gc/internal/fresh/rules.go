package fresh

import (
	"context"
	"time"

	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/team/teamapi"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

const policyListTimeout = 10 * time.Second

// schedulerName names a scheduler in the whole cluster.
type schedulerName struct {
	namespace string
	team.SchedulerRef
}

// startRules begins to read the policies and the scheduler that apply to a claimed object. The function that it
// returns waits for them. What cannot be read stays as the claim has it, is marked as unread, and is also returned as doubt.
func (r *Reader) startRules(ctx context.Context, claim *tracker.Claim) func() (rules team.Rules, doubt error) {
	awaitPolicies, awaitScheduler := r.startPolicies(ctx, claim), r.startScheduler(ctx, claim)
	return func() (rules team.Rules, doubt error) {
		rules = claim.Rules
		if source := (team.Source{}); awaitPolicies != nil {
			if policies, err := awaitPolicies(); err != nil {
				rules, doubt = rules.WithUnread(source.Resource(), err.Error()), err
			} else {
				rules = rules.WithItems(source, policies)
			}
		}
		if ref := claim.Scheduler; awaitScheduler != nil {
			if scheduler, err := awaitScheduler(); err != nil {
				rules, doubt = rules.WithUnread(ref.Kind.Resource, err.Error()), err
			} else {
				rules = rules.WithItem(team.Source{Scheduler: ref.Kind}, ref.Name, scheduler)
			}
		}
		return rules, doubt
	}
}

// startPolicies returns nil if there is nothing to read.
func (r *Reader) startPolicies(ctx context.Context, claim *tracker.Claim) func() ([]team.Item, error) {
	api, namespace := claim.RuleAPIs.Policies, claim.Object.Namespace()
	if api == (informers.Resource{}) {
		return nil
	}
	return r.policies.start(namespace, func() ([]team.Item, error) {
		ctx, cancel := context.WithTimeout(ctx, policyListTimeout)
		defer cancel()
		byNamespace, err := teamapi.List(ctx, r.client, team.Source{}, api, namespace, claim.Rules)
		return byNamespace[namespace], err
	})
}

// startScheduler returns nil if there is nothing to read. The read gives the zero Item for a scheduler that is gone.
func (r *Reader) startScheduler(ctx context.Context, claim *tracker.Claim) func() (team.Item, error) {
	api, name := claim.RuleAPIs.Scheduler, schedulerName{claim.Object.Namespace(), claim.Scheduler}
	if api == (informers.Resource{}) {
		return nil
	}
	if claim.Edit == verdict.Detach { // A read from before the Job was listed as active would stop a Forbid CronJob for good.
		r.schedulers.forget(name)
	}
	return r.schedulers.start(name, func() (team.Item, error) {
		obj, _, err := r.client.Get(ctx, api, name.namespace, name.Name)
		if err != nil {
			return team.Item{}, informers.IgnoreGone(err)
		}
		return team.Source{Scheduler: name.Kind}.Slim(obj, team.Rules{}), nil
	})
}
