package inspect

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/informers"
)

type checkOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection

	strict bool
}

func newCheckCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &checkOptions{streams: streams, conn: conn}
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a config or RetentionPolicies, with no cluster",
		Long: "Validate a config, with no cluster. FILE is the config itself, a Helm values file, " +
			"or manifests with its ConfigMap among them.\nRetentionPolicies among manifests are checked too: against that config, " +
			"the one that --config or --config-map names, or else the default.\n" +
			"With --config-map, or with all of a cluster's Namespaces in FILE, it also warns of an excluded namespace that does not exist.",
		Example: `  # Exit with status 1 and every error, or with 0
  kubectl ttl check config.yaml

  # In CI: what the chart would install, and no warnings either
  helm template ttlgc deploy/helm/ttlgc -f values.yaml | kubectl ttl check --strict -

  # A team's policy
  kubectl ttl check retention.yaml

  # The installed config, and whether it uses the daemon's archive
  kubectl -n ttlgc-system get configmap/ttlgc deployment/ttlgc -o yaml | kubectl ttl check -`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args[0]) },
	}
	cmd.Flags().BoolVar(&o.strict, "strict", false, "Fail on warnings too")
	return cmd
}

func (o *checkOptions) run(ctx context.Context, path string) error {
	text, err := o.streams.ReadText(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	cfg, _, configErr := config.LoadFromGit(bytes.NewReader(text))
	against := cfg
	if configErr != nil {
		against = config.Default()
		if o.conn.ConfigFile != "" || o.conn.ConfigMap != "" {
			named, err := o.conn.Config(ctx)
			if err != nil {
				return err
			}
			against = named.Config
		}
	}
	policies, err := against.CheckPolicies(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	switch noConfig := errors.Is(configErr, config.ErrNoConfig); {
	case noConfig && len(policies) == 0:
		return fmt.Errorf("%s: %w, or has kind: %s", path, configErr, config.PolicyKind)
	case configErr != nil && !noConfig:
		return fmt.Errorf("invalid config in %s:\n%w", path, configErr)
	}
	var valid []string
	var faults []error
	warnings := 0
	if cfg != nil {
		if store := storeIn(text); store != "" && !cfg.Archives() {
			faults = append(faults, fmt.Errorf("%s has %s, but %s: add that to a rule, or take the store out",
				path, store, config.UnusedArchive))
		}
		view.WarnOfConfig(o.streams, path, cfg)
		missing := o.missingNamespaces(ctx, cfg, text)
		for _, warning := range missing {
			o.streams.Warnf("%s: %s", path, warning)
		}
		warnings = len(cfg.Warnings()) + len(missing)
		valid = append(valid, fmt.Sprintf("%s is valid: %s, %s; its hash is %s", path,
			cli.Count(cfg.RuleCount(), "rule"), cli.Count(len(cfg.Kinds().Resources()), "watched kind"), cfg.Hash()))
	}
	for _, p := range policies {
		for _, warning := range p.Warnings {
			o.streams.Warnf("%s: %s", path, warning)
		}
		warnings += len(p.Warnings)
		valid = append(valid, fmt.Sprintf("%s %s in %s is valid: %s", config.PolicyKind, p.Name, path, cli.Count(p.Rules, "rule")))
		if p.Err != nil {
			faults = append(faults, fmt.Errorf("invalid %s %s in %s:\n%w", config.PolicyKind, p.Name, path, p.Err))
		}
	}
	if len(faults) > 0 {
		return errors.Join(faults...)
	}
	if o.strict && warnings > 0 {
		return fmt.Errorf("%s is valid, but --strict refuses its %s", path, cli.Count(warnings, "warning"))
	}
	for _, line := range valid {
		o.streams.Printf("%s", line)
	}
	return nil
}

// missingNamespaces asks the cluster only if a flag has sent it there. Manifests from Git have just some of the Namespaces,
// so those in the file count only if Kubernetes' own are all among them, as in the output of `kubectl get namespaces`.
func (o *checkOptions) missingNamespaces(ctx context.Context, cfg *config.Config, text []byte) []string {
	var names []string
	objects, _ := cli.DecodeObjects(text) // A config by itself is no manifest.
	for _, obj := range objects {
		if obj.GroupVersionKind().GroupKind().String() == informers.Namespaces().Kind {
			names = append(names, obj.GetName())
		}
	}
	if sets.New(names...).HasAll(metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease) {
		return cfg.MissingNamespaces(names)
	}
	if o.conn.ConfigMap != "" {
		return o.conn.MissingNamespaces(ctx, cfg)
	}
	return nil
}
