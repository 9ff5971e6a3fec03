package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

const defaultConfigMap = "ttlgc-system/ttlgc"

// LoadFile reads a config file. It also returns the approval that a values file or a ConfigMap ships with its config.
func (c *Connection) LoadFile(path string) (judge *verdict.Judge, approved string, err error) {
	source, err := c.streams.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer source.Close()
	loaded, approved, err := config.LoadFromGit(source)
	if err != nil {
		return nil, "", fmt.Errorf("invalid config in %s:\n%w", path, err)
	}
	return verdict.NewJudge(loaded), approved, nil
}

func load(text []byte, origin string) (*config.Config, error) {
	cfg, err := config.Load(text)
	if err != nil {
		return nil, fmt.Errorf("invalid config in %s:\n%w", origin, err)
	}
	return cfg, nil
}

// Config returns the judge of the config that verdicts are to follow: the one that the flags name, or else the installed one.
func (c *Connection) Config(ctx context.Context) (*verdict.Judge, error) {
	switch {
	case c.ConfigFile != "" && (c.ConfigMap != "" || c.NoConfig), c.ConfigMap != "" && c.NoConfig:
		return nil, errors.New("give only one of --config, --config-map and --no-config")
	case c.ConfigFile != "":
		judge, _, err := c.LoadFile(c.ConfigFile)
		return judge, err
	}
	judge, err := c.InstalledConfig(ctx)
	if err != nil {
		absent := ""
		if apierrors.IsNotFound(err) {
			absent = "\n`kubectl ttl status` says whether ttlgc is installed, and `kubectl ttl report -A` needs no install."
		}
		return nil, fmt.Errorf("%w%s\nVerdicts depend on the config: name it with --config-map or --config, "+
			"or give --no-config if the daemon has none", err, absent)
	}
	return judge, nil
}

// ConfigOrDefault is Config for commands that can do without rules. If no flag names a config and the installed one cannot be read, it
// returns the judge of the default config, and the cause as unknown.
func (c *Connection) ConfigOrDefault(ctx context.Context) (judge *verdict.Judge, unknown, err error) {
	if c.ConfigWasNamed() {
		judge, err = c.Config(ctx)
		return judge, nil, err
	}
	judge, unknown = c.InstalledConfig(ctx)
	if unknown != nil {
		judge = verdict.NewJudge(config.Default())
	}
	return judge, unknown, nil
}

// InstalledConfig returns the judge that the daemon goes by, whatever --config says. It warns if the daemon is deleting nothing.
func (c *Connection) InstalledConfig(ctx context.Context) (*verdict.Judge, error) {
	if c.NoConfig {
		return verdict.NewJudge(config.Default()), nil
	}
	facts, err := c.daemon(ctx)
	if err != nil {
		return nil, err
	}
	judge, refused, err := facts.Config()
	if err != nil {
		return nil, err
	}
	if refused != nil {
		c.streams.Warnf("the latest config is invalid, so this goes by the last good one, as the daemon does; " +
			"`kubectl ttl status` has the faults")
	}
	if facts.WhyDead != "" {
		c.streams.Warnf("no ttlgc daemon is running (%s), so nothing is deleted or parked", facts.WhyDead)
	}
	if hold := marks.HoldsOf(facts.ConfigMap).Describe(c.Now); hold != "" {
		c.streams.Warnf("ttlgc is paused by %s, and deletes nothing until `kubectl ttl resume`", hold)
	}
	if judge.DryRun() {
		c.streams.Warnf("the installed config is a dry run, so ttlgc deletes nothing")
	} else if facts.Installation().DryRun {
		c.streams.Warnf("the daemon runs with --dry-run, so it deletes nothing")
	}
	return judge, nil
}

// ConfigMapTarget names a ConfigMap for a patch.
func ConfigMapTarget(configMap metav1.Object) Target {
	return Target{ServedKind: ServedKind{API: informers.ConfigMaps()}, Namespace: configMap.GetNamespace(), Name: configMap.GetName()}
}

// ReadConfigMap reads the daemon's ConfigMap without parsing the config in it.
func (c *Connection) ReadConfigMap(ctx context.Context) (metav1.Object, error) {
	reference := cmp.Or(c.ConfigMap, defaultConfigMap)
	namespace, name, _ := strings.Cut(reference, "/")
	if namespace == "" || name == "" {
		return nil, fmt.Errorf("--config-map: %q is not namespace/name", reference)
	}
	if err := c.connect(); err != nil {
		return nil, err
	}
	configMap, _, err := c.Client.Get(ctx, informers.ConfigMaps(), namespace, name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config in ConfigMap %s: %w%s", reference, err, whatToAskFor(namespace, err))
	}
	return configMap, nil
}

var (
	refusedUser = regexp.MustCompile(`User "([^"'\\]+)" cannot`)
	notInAName  = regexp.MustCompile(`[^a-z0-9]+`)
)

// whatToAskFor gives whoever may not read the config the words for their administrator. It is empty for any other error.
func whatToAskFor(namespace string, err error) string {
	if !apierrors.IsForbidden(err) {
		return ""
	}
	user := "USER"
	if match := refusedUser.FindStringSubmatch(err.Error()); match != nil {
		user = match[1]
	}
	return fmt.Sprintf("; ask your administrator to add you or your group to the chart's value configReaders, or to run "+
		"`kubectl -n %s create rolebinding ttlgc-reader-%s --role=ttlgc-config-reader --user='%s'`",
		namespace, notInAName.ReplaceAllString(strings.ToLower(user), "-"), user)
}

// ConfigWasNamed reports whether any of --config, --config-map and --no-config was given.
func (c *Connection) ConfigWasNamed() bool {
	return c.ConfigFile != "" || c.ConfigMap != "" || c.NoConfig
}
