// Package cluster connects the plugin to the API server and to the installed daemon. It finds the config in force, turns arguments into
// targets, and makes the plugin's writes.
package cluster

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Connection leads to the cluster and to the daemon that is installed there. It asks nothing until a method needs an answer,
// so a command that works on files needs no cluster.
type Connection struct {
	// Now is the time as of which this run of the plugin judges and speaks.
	Now time.Time
	// Client is nil before Connect, and Served before Discover.
	Client *informers.Client
	Served *informers.Served
	// DaemonFacts is nil unless the installed config has been read.
	DaemonFacts *DaemonFacts

	byGroup    map[string]*informers.Served // It has what FindResource has discovered.
	streams    *cli.Streams
	userAgent  string
	kube       *kubeFlags
	ConfigFile string
	ConfigMap  string
	NoConfig   bool
}

// NewConnection returns a connection that prints its warnings to the streams.
func NewConnection(streams *cli.Streams, userAgent string) *Connection {
	return &Connection{
		Now: time.Now(), byGroup: map[string]*informers.Served{}, streams: streams, userAgent: userAgent,
		kube: newKubeFlags(),
	}
}

// AddFlags adds the flags that every command has.
func (c *Connection) AddFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	c.kube.addTo(flags)
	// kubectl's connection flags all work, but would bury the plugin's own in the help.
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"namespace", "context", "kubeconfig", "as"}, flag.Name)
	})
	flags.StringVar(&c.ConfigFile, "config", "", "Use this config `file` instead of the installed one")
	flags.StringVar(&c.ConfigMap, "config-map", "", "The installed config, as `namespace/name` (default "+defaultConfigMap+")")
	flags.BoolVar(&c.NoConfig, "no-config", false, "The daemon runs without a config: use the built-in defaults")
	_ = root.RegisterFlagCompletionFunc("namespace", c.completeNamespaces) // It fails only for an unknown flag.
}

func (c *Connection) connect() error {
	if c.Client != nil {
		return nil
	}
	config, err := c.kube.loader.ClientConfig()
	if err != nil {
		return err
	}
	config.UserAgent, config.WarningHandler = c.userAgent, rest.NoWarnings{}
	if config.Timeout > 0 {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return replyTimeout{next, config.Timeout} })
	}
	c.Client, err = informers.NewClient(config)
	return err
}

// Discover learns which of the configs' kinds the cluster serves.
func (c *Connection) Discover(ctx context.Context, judges ...*verdict.Judge) (err error) {
	if err := c.connect(); err != nil {
		return err
	}
	var groups []string
	for _, judge := range judges {
		groups = append(groups, judge.WatchingAll().Groups()...)
	}
	c.Served, err = c.Client.Discover(ctx, groups)
	return err
}

// FindResource does not go by the config, which may no longer have a record's kind. It must follow Discover.
func (c *Connection) FindResource(ctx context.Context, resource string) (_ informers.Resource, served bool, _ error) {
	group := schema.ParseGroupResource(resource).Group
	if c.byGroup[group] == nil {
		discovered, err := c.Client.Discover(ctx, []string{group})
		if err != nil {
			return informers.Resource{}, false, err
		}
		c.byGroup[group] = discovered
	}
	return c.byGroup[group].Find(resource)
}

// NamespaceFlag is the value of -n, which is empty if that was not given.
func (c *Connection) NamespaceFlag() string { return c.kube.overrides.Context.Namespace }

// DefaultNamespace is the value of -n, which is then explicit, or else the namespace of the kubeconfig's context.
func (c *Connection) DefaultNamespace() (namespace string, explicit bool, err error) {
	return c.kube.loader.Namespace()
}

// ContextName names the kubeconfig's context that is in use. It is empty if there is none, or if --server leads elsewhere.
func (c *Connection) ContextName() string {
	if c.kube.overrides.ClusterInfo.Server != "" {
		return ""
	}
	raw, _ := c.kube.loader.RawConfig() // Connecting reports a bad kubeconfig.
	return cmp.Or(c.kube.overrides.CurrentContext, raw.CurrentContext)
}

// Namespace returns where a command is to look, which is empty for all namespaces.
func (c *Connection) Namespace(selection Selection) (string, error) {
	if selection.AllNamespaces {
		return "", nil
	}
	namespace, _, err := c.DefaultNamespace()
	return namespace, err
}
