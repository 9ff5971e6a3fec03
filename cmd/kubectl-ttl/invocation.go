package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// invocation is one run of the plugin: its flags, its streams, and what it has read so far.
type invocation struct {
	in          io.Reader
	out, errOut io.Writer
	now         time.Time

	kube          *genericclioptions.ConfigFlags
	configFile    string
	configMap     string
	noConfig      bool
	allNamespaces bool
	selector      string
	archive       archiveFlags

	client            *informers.Client
	served            *informers.Served
	namespaces        map[string]*team.Namespace // nil for one that could not be read
	namespaceSettings map[string][]otherSetting
	settings          *teamSettings
	facts             *daemonFacts // nil unless the installed config was read
	warned            map[string]bool
}

func newInvocation(in io.Reader, out, errOut io.Writer) *invocation {
	return &invocation{
		in: in, out: out, errOut: errOut, now: time.Now(),
		kube: genericclioptions.NewConfigFlags(true), namespaces: map[string]*team.Namespace{}, warned: map[string]bool{},
		namespaceSettings: map[string][]otherSetting{}, settings: newTeamSettings(),
	}
}

func (s *invocation) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	s.kube.AddFlags(flags)
	// kubectl's connection flags all work, but would bury the plugin's own in the help. Nothing is cached.
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"namespace", "context", "kubeconfig", "as"}, flag.Name)
	})
	flags.StringVar(&s.configFile, "config", "", "Use this config `file` instead of the installed one")
	flags.StringVar(&s.configMap, "config-map", "", "The installed config, as `namespace/name` (default "+defaultConfigMap+")")
	flags.BoolVar(&s.noConfig, "no-config", false, "The daemon runs without a config: use the built-in defaults")
	_ = root.RegisterFlagCompletionFunc("namespace", s.completeNamespaces) // fails only for an unknown flag
}

func (s *invocation) addSelectionFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in all namespaces")
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "Only objects that match this label `selector`")
}

// warnf prints a warning, once.
func (s *invocation) warnf(format string, args ...any) {
	if text := printable(fmt.Sprintf(format, args...)); !s.warned[text] {
		s.warned[text] = true
		fmt.Fprintln(s.errOut, "Warning:", text)
	}
}

func (s *invocation) printf(format string, args ...any) {
	fmt.Fprintln(s.out, printable(fmt.Sprintf(format, args...)))
}

func (s *invocation) connect() error {
	if s.client != nil {
		return nil
	}
	config, err := s.kube.ToRESTConfig()
	if err != nil {
		return err
	}
	config.UserAgent, config.WarningHandler = "ttlgc-plugin/"+version, rest.NoWarnings{}
	s.client, err = informers.NewClient(config)
	return err
}

// discover learns which of the configs' kinds the cluster serves.
func (s *invocation) discover(ctx context.Context, configs ...*verdict.Judge) (err error) {
	if err := s.connect(); err != nil {
		return err
	}
	var groups []string
	for _, config := range configs {
		groups = append(groups, config.WatchingAll().Groups()...)
	}
	s.served, err = s.client.Discover(ctx, groups)
	return err
}

// namespace is where to look: empty for all.
func (s *invocation) namespace() (string, error) {
	if s.allNamespaces {
		return "", nil
	}
	namespace, _, err := s.kube.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

// servedKind is a definition with the API version that it is read at.
// The definition is nil for Namespaces, policies and schedulers, which can be annotated but not judged.
type servedKind struct {
	definition *kinds.Kind
	api        informers.Resource
	scheduler  *kinds.Scheduler
}

var errNotServed = errors.New("this cluster does not serve it")

func (s *invocation) serve(catalog kinds.Catalog, resource string) (servedKind, error) {
	definition, version := catalog.Choose(resource, s.served.Versions(resource))
	if definition == nil {
		if err := s.served.Failure(catalog.Of(resource)[0].Group()); err != nil {
			return servedKind{}, err
		}
		return servedKind{}, errNotServed
	}
	api := s.served.Resource(resource, version)
	return servedKind{definition: definition, api: api}, definition.CheckKind(api.Kind)
}
