package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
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

// loadFile also returns the approval that a values file or a ConfigMap ships with its config.
func (s *invocation) loadFile(path string) (cfg *verdict.Judge, approved string, err error) {
	source, err := s.open(path)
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

// open takes - for standard input.
func (s *invocation) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(s.in), nil
	}
	return os.Open(path)
}

func load(text []byte, origin string) (*config.Config, error) {
	cfg, err := config.Load(text)
	if err != nil {
		return nil, fmt.Errorf("invalid config in %s:\n%w", origin, err)
	}
	return cfg, nil
}

// config returns the config that verdicts are to follow.
func (s *invocation) config(ctx context.Context) (*verdict.Judge, error) {
	switch {
	case s.configFile != "" && (s.configMap != "" || s.noConfig), s.configMap != "" && s.noConfig:
		return nil, errors.New("give only one of --config, --config-map and --no-config")
	case s.configFile != "":
		cfg, _, err := s.loadFile(s.configFile)
		return cfg, err
	}
	cfg, err := s.installedConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w\nVerdicts depend on the config: name it with --config-map or --config, "+
			"or give --no-config if the daemon has none", err)
	}
	return cfg, nil
}

// configOrDefault is for commands that can do without rules. The config is a stand-in unless known.
func (s *invocation) configOrDefault(ctx context.Context) (cfg *verdict.Judge, unknown, err error) {
	if s.configFile != "" || s.configMap != "" || s.noConfig {
		cfg, err = s.config(ctx)
		return cfg, nil, err
	}
	cfg, unknown = s.installedConfig(ctx)
	if unknown != nil {
		cfg = verdict.NewJudge(config.Default())
	}
	return cfg, unknown, nil
}

func (s *invocation) installedConfig(ctx context.Context) (*verdict.Judge, error) {
	if s.noConfig {
		return verdict.NewJudge(config.Default()), nil
	}
	facts, err := s.daemon(ctx)
	if err != nil {
		return nil, err
	}
	cfg, refused, err := facts.config()
	if err != nil {
		return nil, err
	}
	if refused != nil {
		s.warnf("the latest config is invalid, so this goes by the last good one, as the daemon does; `kubectl ttl status` has the faults")
	}
	if facts.dead != "" {
		s.warnf("no ttlgc daemon is running (%s), so nothing is deleted or parked", facts.dead)
	}
	if hold := marks.HoldsOf(facts.configMap).Describe(s.now); hold != "" {
		s.warnf("ttlgc is paused by %s, and deletes nothing until `kubectl ttl resume`", hold)
	}
	if cfg.DryRun() {
		s.warnf("the installed config is a dry run, so ttlgc deletes nothing")
	} else if facts.installation().DryRun {
		s.warnf("the daemon runs with --dry-run, so it deletes nothing")
	}
	return cfg, nil
}

func configMapTarget(configMap metav1.Object) target {
	return target{servedKind: servedKind{api: informers.ConfigMaps()}, namespace: configMap.GetNamespace(), name: configMap.GetName()}
}

func (s *invocation) readConfigMap(ctx context.Context) (metav1.Object, error) {
	reference := cmp.Or(s.configMap, defaultConfigMap)
	namespace, name, _ := strings.Cut(reference, "/")
	if namespace == "" || name == "" {
		return nil, fmt.Errorf("--config-map: %q is not namespace/name", reference)
	}
	if err := s.connect(); err != nil {
		return nil, err
	}
	configMap, _, err := s.client.Get(ctx, informers.ConfigMaps(), namespace, name)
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
