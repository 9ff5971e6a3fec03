package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ttlgc/ttlgc/gc"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/mask"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

type archiveFlags struct {
	url, logBytes, keep string
	logs, keepEnv       bool
	masks               []string

	options *gc.ArchiveOptions // parse sets it, unless there is no URL.
}

func (a *archiveFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&a.url, "archive", "", "`URL` of the store for records: s3://bucket/prefix or file:///path")
	flags.BoolVar(&a.logs, "archive-logs", false, "put the containers' logs in records")
	flags.StringVar(&a.logBytes, "archive-log-bytes", "1Mi", "keep this `size` of the end of each log")
	flags.BoolVar(&a.keepEnv, "archive-env", false, "keep literal env values in records, unless their names say that they are secret")
	flags.StringArrayVar(&a.masks, "archive-mask", nil, "also mask what this `regexp` matches, in logs too; repeatable")
	flags.StringVar(&a.keep, "archive-keep", "",
		"remove a record this `duration` after the later of its write and its job's deletion, such as 90d")
}

func (a *archiveFlags) parse(flags *pflag.FlagSet) error {
	var errs []error
	if a.url == "" {
		for _, name := range []string{"archive-logs", "archive-log-bytes", "archive-env", "archive-mask", "archive-keep"} {
			if flags.Changed(name) {
				errs = append(errs, fmt.Errorf("--%s needs --archive", name))
			}
		}
		return errors.Join(errs...)
	}
	store, err := archive.Open(a.url)
	if err != nil {
		errs = append(errs, fmt.Errorf("--archive: %w", err))
	}
	a.options = &gc.ArchiveOptions{Store: store, Contents: draft.Contents{Logs: a.logs, Mask: mask.Options{KeepEnv: a.keepEnv}}}
	for _, text := range a.masks {
		if pattern, err := compileMask(text); err != nil {
			errs = append(errs, fmt.Errorf("--archive-mask %q: %w", text, err))
		} else {
			a.options.Mask.Patterns = append(a.options.Mask.Patterns, pattern)
		}
	}
	const largestLog = 1 << 30
	size, err := resource.ParseQuantity(strings.TrimSuffix(a.logBytes, "B"))
	if a.options.LogBytes = size.Value(); err != nil || size.CmpInt64(1) < 0 || size.CmpInt64(largestLog) > 0 {
		errs = append(errs, fmt.Errorf("--archive-log-bytes: %q is not a size from 1 to 1Gi, such as 65536, 256Ki or 1Mi", a.logBytes))
	}
	if keep, _ := ttl.ParseLifetime(a.keep); flags.Changed("archive-keep") && keep != ttl.Forever {
		if a.options.Keep, err = ttl.ParseDuration(a.keep); err == nil && a.options.Keep == 0 {
			err = errors.New("it would remove each record at once")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("--archive-keep %q: %w", a.keep, err))
		}
	}
	return errors.Join(errs...)
}

func compileMask(text string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(text)
	if err != nil {
		return nil, err
	}
	// Between them, these texts have every kind of place that ^, $, \b and \B can ask for.
	for _, probe := range []string{"", "\x00", "_", "__\x00\x00"} {
		for _, match := range pattern.FindAllStringIndex(probe, -1) {
			if match[0] == match[1] {
				return nil, errors.New("it matches the empty text; where it has * or ?, write + or leave that out")
			}
		}
	}
	return pattern, nil
}
