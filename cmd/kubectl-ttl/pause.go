package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/gc/marks"
)

func newPauseCommand(s *invocation) *cobra.Command {
	var flags holdFlags
	cmd := &cobra.Command{
		Use:     "pause",
		Short:   "Stop all deleting by ttlgc",
		Example: `  kubectl ttl pause --reason "checking the new rules"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			annotations, err := flags.annotations(s)
			if err != nil {
				return err
			}
			if len(annotations) == 0 { // a stop button asks no questions
				annotations[marks.HoldAnnotation] = new("paused with kubectl ttl pause")
			}
			s.signHold(cmd.Context(), annotations)
			if _, err := s.pressStopButton(cmd.Context(), annotations); err != nil {
				return err
			}
			s.printf("ttlgc is paused. The kinds' own TTL fields still fire.")
			return nil
		},
	}
	flags.addTo(cmd)
	return cmd
}

func newResumeCommand(s *invocation) *cobra.Command {
	return &cobra.Command{
		Use:     "resume",
		Short:   "Let ttlgc delete again",
		Example: "  # See what will go at once, then resume\n  kubectl ttl list -A --state due\n  kubectl ttl resume",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			holds, err := s.pressStopButton(cmd.Context(), noHolds())
			if err != nil {
				return err
			}
			if holds.Active(s.now) {
				return fmt.Errorf("ttlgc is still paused by %s; remove that key from its ConfigMap", holds.Describe(s.now))
			}
			s.printf("ttlgc is resumed.")
			return nil
		},
	}
}

// pressStopButton returns the holds that result. It never parses the config, so it works while that is invalid.
func (s *invocation) pressStopButton(ctx context.Context, annotations map[string]*string) (marks.Holds, error) {
	configMap, err := s.readConfigMap(ctx)
	if err != nil {
		return marks.Holds{}, err
	}
	annotate(configMap, annotations)
	return marks.HoldsOf(configMap), s.patch(ctx, configMapTarget(configMap), metadataPatch{Annotations: annotations})
}
