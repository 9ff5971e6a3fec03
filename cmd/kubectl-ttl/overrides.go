package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/informers"
)

func checkTTL(value string) error {
	if err := ttl.Check(value); err != nil {
		return fmt.Errorf("%q is not a TTL: %w", value, err)
	}
	return nil
}

func newSetCommand(s *invocation) *cobra.Command {
	var remove, force bool
	cmd := &cobra.Command{
		Use:   "set (KIND/NAME... | KIND -l SELECTOR | namespace/NAME) (TTL | --clear)",
		Short: "Set or clear the TTL of objects, or the default of a CronJob or a Namespace",
		Example: `  # Keep this Job for a week after it finished
  kubectl ttl set job/nightly 7d

  # Every run of a CronJob, old and new
  kubectl ttl set cronjob/nightly 1d,failed=14d

  # A default for a whole Namespace
  kubectl ttl set namespace/ci 1h,failed=2d

  # Back to what the spec, the Namespace or the rules say
  kubectl ttl set jobs -l app=etl --clear`,
		ValidArgsFunction: s.completeObjects,
		RunE: func(cmd *cobra.Command, args []string) error {
			e := edit{annotations: map[string]*string{marks.TTLAnnotation: nil}, done: "TTL cleared", refusePast: !force}
			if !remove {
				if len(args) == 0 || len(args) == 1 && s.selector == "" {
					return errors.New("give the objects, then a TTL such as 7d or --clear")
				}
				value := strings.TrimSpace(args[len(args)-1])
				if err := checkTTL(value); err != nil {
					return err
				}
				args, e.annotations[marks.TTLAnnotation], e.done = args[:len(args)-1], &value, "TTL set"
			}
			return s.apply(cmd.Context(), e, args)
		},
	}
	s.addSelectionFlags(cmd)
	cmd.Flags().BoolVar(&remove, "clear", false, "Remove the annotation")
	cmd.Flags().BoolVar(&force, "force", false, "Go ahead even if something is then deleted at once")
	return cmd
}

// holdFlags are those that hold and pause share.
type holdFlags struct{ reason, until string }

func (h *holdFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&h.reason, "reason", "", "Hold for this `reason`, until released")
	cmd.Flags().StringVar(&h.until, "until", "", "Hold until this RFC 3339 `time`, through this date in UTC, or for a duration such as 7d")
}

func (h *holdFlags) annotations(s *invocation) (map[string]*string, error) {
	annotations := map[string]*string{}
	if h.reason != "" {
		annotations[marks.HoldAnnotation] = &h.reason
	}
	if h.until != "" {
		if duration, err := ttl.ParseDuration(h.until); err == nil && duration > 0 {
			h.until = timestamp(s.now.Add(duration + time.Second))
		}
		until, err := marks.ParseHoldUntil(h.until)
		if err != nil {
			return nil, fmt.Errorf("--until %q: %w, nor a duration such as 7d", h.until, err)
		}
		if !until.After(s.now) {
			return nil, fmt.Errorf("--until %q is already past", h.until)
		}
		annotations[marks.HoldUntilAnnotation] = &h.until
	}
	if len(annotations) == 2 {
		s.warnf("these are two holds, and the one with --reason lasts until it is released")
	}
	return annotations, nil
}

func noHolds() map[string]*string {
	return map[string]*string{marks.HoldAnnotation: nil, marks.HoldUntilAnnotation: nil,
		marks.HeldByAnnotation: nil, marks.HeldAtAnnotation: nil}
}

// signHold adds who makes the hold and when. A hold is urgent, so it goes ahead without the name if need be.
func (s *invocation) signHold(ctx context.Context, annotations map[string]*string) {
	annotations[marks.HeldAtAnnotation], annotations[marks.HeldByAnnotation] = new(timestamp(s.now)), nil
	if s.connect() != nil {
		return
	}
	reviews := informers.Resource{GroupVersionResource: authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews")}
	reply, err := s.client.Request(http.MethodPost, reviews, "").
		SetHeader("Content-Type", runtime.ContentTypeJSON).Timeout(5 * time.Second).
		Body([]byte(`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`)).DoRaw(ctx)
	var review authenticationv1.SelfSubjectReview
	if err == nil && json.Unmarshal(reply, &review) == nil && review.Status.UserInfo.Username != "" {
		annotations[marks.HeldByAnnotation] = &review.Status.UserInfo.Username
	}
}

func newHoldCommand(s *invocation) *cobra.Command {
	var flags holdFlags
	e := edit{done: "held"}
	cmd := &cobra.Command{
		Use:   "hold (KIND/NAME... | KIND -l SELECTOR | namespace/NAME) (--reason TEXT | --until TIME)",
		Short: "Keep objects whatever their TTL",
		Example: `  # Until someone releases it
  kubectl ttl hold job/nightly --reason "incident review"

  # For a week from now
  kubectl ttl hold job/nightly --until 7d

  # Everything in a Namespace, through a date
  kubectl ttl hold namespace/ci --until 2030-01-31

  # The same for a tenant, who may not annotate the Namespace
  kubectl ttl hold retentionpolicy/default --until 2030-01-31

  # A CronJob's Job, where neither the daemon nor admission would keep it
  kubectl ttl hold job/backup-29123456 --reason "failed restore" --detach`,
		ValidArgsFunction: s.completeObjects,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if e.annotations, err = flags.annotations(s); err != nil {
				return err
			}
			if len(e.annotations) == 0 {
				return errors.New("give --reason, for a hold that lasts until it is released, or --until")
			}
			s.signHold(cmd.Context(), e.annotations)
			return s.apply(cmd.Context(), e, args)
		},
	}
	s.addSelectionFlags(cmd)
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&e.detach, "detach", false, "Also take a finished run out of its CronJob's or CronWorkflow's history")
	return cmd
}

func newReleaseCommand(s *invocation) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:               "release (KIND/NAME... | KIND -l SELECTOR | namespace/NAME)",
		Short:             "End both kinds of hold",
		Example:           "  kubectl ttl release job/nightly",
		ValidArgsFunction: s.completeObjects,
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.apply(cmd.Context(), edit{annotations: noHolds(), attach: true, refuseSeveral: !force, done: "released"}, args)
		},
	}
	s.addSelectionFlags(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "Go ahead even if several objects are then deleted at once")
	return cmd
}
