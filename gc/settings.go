package gc

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// This file has the API calls for a namespace's own settings: its RetentionPolicies and its schedulers.

const (
	relabelWorkers        = 4
	statusWritesPerSecond = 50
	policyListTimeout     = 10 * time.Second
)

// schedulerName names one in the whole cluster.
type schedulerName struct {
	namespace string
	team.SchedulerRef
}

// startTeamRead begins to read the policies and the scheduler that apply to a claimed object. The function that it
// returns waits for them. What cannot be read stays as the tracker has it, is marked as unread, and is also returned as doubt.
func (c *Collector) startTeamRead(ctx context.Context, claim *tracker.Claim) func() (settings team.Rules, doubt error) {
	readPolicies, readScheduler := c.startPolicyRead(ctx, claim), c.startSchedulerRead(ctx, claim)
	return func() (settings team.Rules, doubt error) {
		settings = claim.Settings()
		if readPolicies != nil {
			if policies, err := readPolicies(); err != nil {
				settings, doubt = settings.WithUnread(config.PolicyResource, err.Error()), err
			} else {
				settings = settings.WithPolicies(policies)
			}
		}
		if ref := claim.Record.Scheduler(); readScheduler != nil {
			if scheduler, err := readScheduler(); err != nil {
				settings, doubt = settings.WithUnread(ref.Kind.Resource, err.Error()), err
			} else {
				settings = settings.WithScheduler(ref, scheduler)
			}
		}
		return settings, doubt
	}
}

// startPolicyRead returns nil if there is nothing to read.
func (c *Collector) startPolicyRead(ctx context.Context, claim *tracker.Claim) func() ([]*config.RetentionPolicy, error) {
	api, served := claim.SettingsSource(config.PolicyResource)
	if !served {
		return nil
	}
	query := informers.Query{Resource: api, Namespace: claim.Record.Namespace()}
	return c.policyReads.start(query.Namespace, func() (policies []*config.RetentionPolicy, err error) {
		ctx, cancel := context.WithTimeout(ctx, policyListTimeout)
		defer cancel()
		known := claim.Settings()
		_, err = c.client.List(ctx, query, func(obj metav1.Object) { policies = append(policies, known.SlimPolicy(obj)) })
		return policies, err
	})
}

// startSchedulerRead returns nil if there is nothing to read. The read gives nil for a scheduler that is gone.
func (c *Collector) startSchedulerRead(ctx context.Context, claim *tracker.Claim) func() (*team.Scheduler, error) {
	name := schedulerName{claim.Record.Namespace(), claim.Record.Scheduler()}
	if name.Kind == nil {
		return nil
	}
	api, served := claim.SettingsSource(name.Kind.Resource)
	if !served {
		return nil
	}
	if claim.Patch == verdict.Detach { // a read from before the Job was listed as active would stop a Forbid CronJob for good
		c.schedulerReads.forget(name)
	}
	return c.schedulerReads.start(name, func() (*team.Scheduler, error) {
		obj, _, err := c.client.Get(ctx, api, name.namespace, name.Name)
		if err != nil {
			return nil, ignoreGone(err)
		}
		return team.SlimScheduler(name.Kind, obj), nil
	})
}

// runRelabelling reads a namespace's objects again when one of its policies goes by a new label.
func (c *Collector) runRelabelling(ctx context.Context) {
	var failure apierr.Lasting
	c.tracker.Relabel(ctx, func(ctx context.Context, query informers.Query, each func(metav1.Object)) error {
		_, err := c.client.List(ctx, query, each)
		if ctx.Err() == nil {
			failure.Log(c.log.With(zap.Stringer("resource", query.Resource.GroupResource()), zap.String("namespace", query.Namespace)),
				"cannot read the labels that a RetentionPolicy goes by; what would take a default there is kept", err)
		}
		return err
	})
}

// runPolicyStatuses keeps the Ready condition of each policy up to date.
func (c *Collector) runPolicyStatuses(ctx context.Context) {
	var failure apierr.Lasting
	limiter := rate.NewLimiter(statusWritesPerSecond, statusWritesPerSecond)
	c.tracker.WriteStatuses(ctx, func(patch tracker.StatusPatch) error {
		if err := limiter.Wait(ctx); err != nil {
			return err
		}
		writing, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		err := ignoreGone(c.client.Send(writing, c.client.Request(http.MethodPatch, patch.API, patch.Namespace).
			Name(patch.Name).SubResource("status").Param("fieldManager", marks.FieldManager).
			SetHeader("Content-Type", string(types.MergePatchType)).Body(patch.Body)))
		if ctx.Err() == nil {
			failure.Log(c.log, "cannot write the status of a RetentionPolicy; its rules apply all the same", err)
		}
		return err
	})
}
