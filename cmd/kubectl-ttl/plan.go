package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// exitTooManyDeletes is for --max-deletes. Any other error gives 1.
const exitTooManyDeletes = 2

type planCommand struct {
	*invocation
	format     outputFormat
	maxDeletes int
	files      []string
	onObjects  map[types.UID][]otherSetting
}

func newPlanCommand(s *invocation) *cobra.Command {
	c := &planCommand{invocation: s, onObjects: map[types.UID][]otherSetting{}}
	cmd := &cobra.Command{
		Use:   "plan (--config FILE | -f FILE)",
		Short: "Show what a config or a RetentionPolicy would delete, and how that differs from today",
		Long: "Show what a config or a RetentionPolicy would delete from the live cluster, " +
			"and how that differs from today. It deletes nothing.\n" +
			"The config's FILE is as for check, and plan then looks in all namespaces unless -n names one.\n" +
			"With -f alone it looks in the namespaces of the file's policies and CronJobs, which replace those of the same name.",
		Example: `  # Counts by namespace and kind
  kubectl ttl plan --config values.yaml

  # Also name each object whose fate changes
  kubectl ttl plan --config values.yaml -n ci -o wide

  # A team's policy, before it is applied
  kubectl ttl plan -f retention.yaml

  # Fail a CI job, with exit status 2
  kubectl ttl plan --config values.yaml --max-deletes 100`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("max-deletes") && c.maxDeletes < 0 {
				return errors.New("--max-deletes cannot be negative")
			}
			return c.run(cmd.Context(), cmd.Flags().Changed("max-deletes"))
		},
	}
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in all namespaces, as it does by default")
	cmd.Flags().IntVar(&c.maxDeletes, "max-deletes", 0, "Fail if more than this `number` of objects would be overdue, in grace or not")
	cmd.Flags().StringArrayVarP(&c.files, "filename", "f", nil,
		"Try the RetentionPolicies and CronJobs in this `file` (- for standard input)")
	c.format.addFlag(cmd, "wide", "json", "yaml")
	return cmd
}

func (c *planCommand) run(ctx context.Context, limited bool) error {
	c.settings.foreseeing = true
	proposals, err := c.readProposals()
	if err != nil {
		return err
	}
	configs, installedDeletes, err := c.configs(ctx)
	if err != nil {
		return err
	}
	judges, populations, err := c.read(ctx, configs, proposals)
	if err != nil {
		return err
	}
	approve := c.howToApprove(judges[0], populations[0])
	judges[0].foreseeWaits(populations[0])
	fates := judges[0].fates(populations[0])
	result := plan{
		Hash: configs[0].Hash(), Summary: forecast(fates, c.now),
		UnusedRules:  judges[0].unusedRules(c.proposedRules(judges[0], proposals), populations[0]),
		Exceptions:   findExceptions(fates, c.onObjects, c.namespaceSettings),
		VolumeClaims: volumeClaimsOf(doomed(fates)...),
	}
	switch {
	case len(configs) == 1:
		result.Deletions = compare(fates, nil, c.now)
	case installedDeletes:
		result.Changes = compare(fates, judges[1].fates(populations[1]), c.now)
	default:
		result.Changes = compare(fates, nil, c.now)
	}
	if c.format.structured() {
		err = c.format.write(c.out, result)
	} else {
		err = c.print(result, approve)
	}
	if total := result.total(); err == nil && limited && total.Now+total.InGrace > c.maxDeletes {
		return exitError{exitTooManyDeletes, fmt.Errorf("%s would be overdue, and --max-deletes is %d",
			count(total.Now+total.InGrace, "object"), c.maxDeletes)}
	}
	return err
}

// configs returns the proposed config and, if it can be read, the installed one.
// installedDeletes is false if the proposal ends a dry run, so that all its deletions are new.
func (c *planCommand) configs(ctx context.Context) (configs []*verdict.Judge, installedDeletes bool, err error) {
	if c.configFile == "" && len(c.files) == 0 {
		return nil, false, errors.New("name the config to try with --config FILE, or the RetentionPolicy with -f FILE")
	}
	if c.configFile == "" {
		installed, err := c.config(ctx)
		return []*verdict.Judge{installed, installed}, true, err
	}
	proposed, approved, err := c.loadFile(c.configFile)
	if err != nil {
		return nil, false, err
	}
	c.printWarnings(c.configFile, proposed.Config)
	if proposed.DryRun() {
		c.warnf("%s is a dry run; this is what it would delete without that", c.configFile)
	}
	installed, unread := c.installedConfig(ctx)
	var installation grace.Installation
	if c.facts != nil {
		installation = c.facts.installation()
	}
	wasDryRun := installation.DryRun || unread == nil && installed.DryRun()
	installation.Approved, installation.DryRun = cmp.Or(approved, installation.Approved), false
	if installation.NoArchive && proposed.Archives() {
		c.warnf("the daemon runs without --archive; this is what the config would delete once it has one")
	}
	installation.NoArchive = false
	configs = []*verdict.Judge{verdict.InstalledJudge(proposed.Config, installation)}
	if unread != nil {
		c.warnf("no changes are shown: %v", unread)
		return configs, false, nil
	}
	return append(configs, installed), !wasDryRun || proposed.DryRun(), nil
}

// read lists each kind once, and reduces each object once for each config that watches it.
// The first judge also has the proposed policies and schedulers.
func (c *planCommand) read(ctx context.Context, configs []*verdict.Judge,
	proposals []*unstructured.Unstructured) (judges []*judge, populations [][]*subject, err error) {
	if err := c.discover(ctx, configs...); err != nil {
		return nil, nil, err
	}
	var targets []target
	watched := make([]map[informers.Resource]servedKind, len(configs))
	for i, config := range configs {
		judges, watched[i] = append(judges, c.judge(config)), map[informers.Resource]servedKind{}
		for _, namespace := range c.scopes(proposals) {
			for _, t := range c.everyKind(config, namespace) {
				watched[i][t.api] = t.servedKind
				if !slices.ContainsFunc(targets, func(other target) bool { return other.api == t.api && other.namespace == t.namespace }) {
					targets = append(targets, t)
				}
			}
		}
	}
	c.readSettings(ctx, configs[0].WatchingAll(), targets)
	if err := c.propose(judges[0], proposals); err != nil {
		return nil, nil, err
	}
	populations = make([][]*subject, len(configs))
	err = c.survey(ctx, configs[0], targets, func(t target, obj metav1.Object) {
		if settings := otherSettings(obj); settings != nil {
			c.onObjects[obj.GetUID()] = settings
		}
		for i, j := range judges {
			if kind, found := watched[i][t.api]; found {
				populations[i] = append(populations[i], j.subject(kind, obj, true))
			}
		}
	})
	for i, j := range judges {
		c.readNamespaces(ctx, populations[i])
		c.readDependents(ctx, j, populations[i], targets)
		j.rank(populations[i], c.namespaces)
		sortSubjects(populations[i])
	}
	return judges, populations, err
}
