package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestBadFlagsAreNamed(t *testing.T) {
	for line, causes := range map[string][]string{
		"--dry-run false":                                      {`unexpected argument "false"`},
		"--namespace=":                                         {"--namespace is empty"},
		"--namespace=a,,b":                                     {"not a namespace name"},
		"--context= --config=":                                 {"--context is empty", "--config is empty"},
		"--config=a --config-map=ttlgc":                        {"not both", "not namespace/name"},
		"--workers=0 --log-level=x --log-format=y":             {"--workers", "--log-level", "--log-format"},
		"--archive-logs --archive-keep=1d":                     {"--archive-logs needs --archive", "--archive-keep needs"},
		"--archive=":                                           {"--archive is empty"},
		"--archive=/a --archive-log-bytes=0 --archive-keep=90": {"file:///PATH", "not a size", "with a unit"},
		"--archive-mask=a":                                     {"--archive-mask needs --archive"},
		"--archive=file:///a --archive-mask=(":                 {`--archive-mask "("`, "missing closing )"},
		"--archive=file:///a --archive-mask=":                  {"matches the empty text"},
		"--archive=file:///a --archive-mask=key|x*":            {"matches the empty text"},
		`--archive=file:///a --archive-mask=\b[0-9]*`:          {"matches the empty text"},
		"--approved=latest":                                    {"needs --config", "not a hash"},
		"--omit-rights=cronjobs.batch,scaledjobs":              {`"scaledjobs" is not one of cronjobs.batch,`},
		"--dryrun": {"unknown flag"},
	} {
		_, err := parseFlags(strings.Fields(line), io.Discard)
		for _, cause := range causes {
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got %v, want an error about %q", line, err, cause)
			}
		}
	}
}

func TestEachMaskIsOnePattern(t *testing.T) {
	o, err := parseFlags([]string{"--archive=file:///a", "--archive-mask=[0-9]{4,8}", `--archive-mask=\bkey-\w*`}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(o.archive.options.Mask.Patterns); got != `[[0-9]{4,8} \bkey-\w*]` {
		t.Errorf("got %s", got)
	}
}

func TestTheManualShowsTheRealFlags(t *testing.T) {
	var help strings.Builder
	if _, err := parseFlags([]string{"--help"}, &help); !errors.Is(err, pflag.ErrHelp) {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	if flags := strings.TrimPrefix(help.String(), usage); !strings.Contains(string(manual), "```\n"+flags+"```") {
		t.Errorf("docs/configuration.md must show:\n%s", flags)
	}
}
