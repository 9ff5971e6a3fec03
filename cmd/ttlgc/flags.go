package main

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.uber.org/zap/zapcore"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

const usage = `ttlgc deletes finished Kubernetes workloads once their time to live has passed.

With no config, it deletes only objects that ask for it: through the annotation
ttlgc.dev/ttl on them, on the CronJob or other scheduler that made them, or on
their Namespace; through a RetentionPolicy; or through their kind's own TTL field.

Usage:
  ttlgc [flags]
  ttlgc serve-archive --help

Flags:
`

var configHash = regexp.MustCompile(`^c[0-9a-f]{16}$`)

// commonOptions are the options that the daemon and serve-archive share.
type commonOptions struct {
	kubeconfig, context string
	listen              string
	logLevelName        string
	logLevel            zapcore.Level
	logFormat           string
}

type options struct {
	commonOptions
	configFile           string
	configMap            string
	approved             string
	namespaces           []string
	omitRights           []string
	leaderElect          bool
	leaderElectNamespace string
	dryRun               bool
	workers              int
	metricsByNamespace   bool
	archive              archiveFlags
	version              bool
}

func newFlagSet(usage string, help io.Writer) *pflag.FlagSet {
	flags := pflag.NewFlagSet("ttlgc", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	flags.Usage = func() { _, _ = io.WriteString(help, usage+flags.FlagUsages()) }
	return flags
}

func (o *commonOptions) addConnectionFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "kubeconfig", "",
		"kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, then the Pod's ServiceAccount)")
	flags.StringVar(&o.context, "context", "", "`name` of the kubeconfig context to use")
}

func (o *commonOptions) addLogFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.logLevelName, "log-level", "info", "`level`: debug, info, warn or error")
	flags.StringVar(&o.logFormat, "log-format", "json", "`format`: json or console")
}

func (o *commonOptions) check(flags *pflag.FlagSet) (errs []error) {
	// `--dry-run false` is a dry run and a stray argument, so arguments must not pass unnoticed.
	if flags.NArg() > 0 {
		errs = append(errs, fmt.Errorf("unexpected argument %q", flags.Arg(0)))
	}
	// An unset shell variable must not quietly mean another cluster, no config or no archive.
	for _, name := range []string{"kubeconfig", "context", "config", "config-map", "listen", "archive"} {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			errs = append(errs, fmt.Errorf("--%s is empty", name))
		}
	}
	if o.logLevel.Set(o.logLevelName) != nil || o.logLevel > zapcore.ErrorLevel {
		errs = append(errs, fmt.Errorf("--log-level: %q is not debug, info, warn or error", o.logLevelName))
	}
	if o.logFormat != "json" && o.logFormat != "console" {
		errs = append(errs, fmt.Errorf("--log-format: %q is not json or console", o.logFormat))
	}
	return errs
}

func parseFlags(args []string, help io.Writer) (*options, error) {
	o, flags := &options{}, newFlagSet(usage, help)
	o.addConnectionFlags(flags)
	flags.StringVar(&o.configFile, "config", "", "config `file`, reloaded when it changes")
	flags.StringVar(&o.approved, "approved", "", "`hash` of the config in --config whose change needs no grace")
	flags.StringVar(&o.configMap, "config-map", "", "ConfigMap that holds config.yaml and the stop button, as `namespace/name`")
	flags.StringSliceVar(&o.namespaces, "namespace", nil, "work in this `namespace` only, with Roles alone; repeatable (default: all)")
	flags.StringSliceVar(&o.omitRights, "omit-rights", nil,
		"disregard these `schedulers`, such as scaledjobs.keda.sh, and their holds")
	flags.BoolVar(&o.dryRun, "dry-run", false, "log and count what is due, but change nothing")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8080", "`address` of /metrics, /healthz and /readyz")
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "delete only while holding the Lease ttlgc")
	flags.StringVar(&o.leaderElectNamespace, "leader-elect-namespace", "", "`namespace` of the Lease (default: the Pod's or the context's)")
	flags.IntVar(&o.workers, "workers", 16, "deletions being checked and sent at once")
	flags.BoolVar(&o.metricsByNamespace, "metrics-by-namespace", false, "add the label object_namespace to the metrics of objects")
	o.archive.addTo(flags)
	o.addLogFlags(flags)
	flags.BoolVar(&o.version, "version", false, "print the version and exit")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	slices.Sort(o.namespaces)
	o.namespaces = slices.Compact(o.namespaces)
	return o, o.validate(flags)
}

func (o *options) validate(flags *pflag.FlagSet) error {
	errs := o.check(flags)
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	check(!flags.Changed("namespace") || len(o.namespaces) > 0, "--namespace is empty")
	for _, namespace := range o.namespaces {
		check(len(validation.IsDNS1123Label(namespace)) == 0, "--namespace: %q is not a namespace name", namespace)
	}
	check(o.configFile == "" || o.configMap == "", "give --config or --config-map, not both")
	configMap := o.configMapName()
	check(o.configMap == "" || configMap.Namespace != "" && configMap.Name != "" && !strings.Contains(configMap.Name, "/"),
		"--config-map: %q is not namespace/name", o.configMap)
	check(o.approved == "" || o.configFile != "", "--approved needs --config; a ConfigMap is approved with `kubectl ttl approve`")
	check(o.approved == "" || configHash.MatchString(o.approved), "--approved: %q is not a hash as `kubectl ttl check` prints it",
		o.approved)
	var schedulers []string
	for _, scheduler := range kinds.Schedulers() {
		schedulers = append(schedulers, scheduler.Resource)
	}
	for _, name := range o.omitRights {
		check(slices.Contains(schedulers, name), "--omit-rights: %q is not one of %s", name, strings.Join(schedulers, ", "))
	}
	check(o.workers >= 1, "--workers must be at least 1")
	return errors.Join(append(errs, o.archive.parse(flags))...)
}

func (o *options) configMapName() types.NamespacedName {
	namespace, name, _ := strings.Cut(o.configMap, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// connection returns how to reach the API server, and the namespace of the Pod or the context.
func (o *commonOptions) connection() (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	rules.MigrationRules = nil // They would write to the home directory.
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: o.context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "",
			errors.New("no cluster to connect to: give --kubeconfig, set KUBECONFIG, or run in a Pod with a ServiceAccount token")
	}
	if err != nil {
		return nil, "", fmt.Errorf("loading the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, "", fmt.Errorf("loading the kubeconfig: %w", err)
	}
	config.UserAgent = "ttlgc/" + version
	config.DisableCompression = true // Inside a cluster, gzip costs the API server more than it saves.
	config.WarningHandler = rest.NoWarnings{}
	return config, namespace, nil
}
