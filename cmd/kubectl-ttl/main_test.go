package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
)

// runPlugin runs a command that needs no cluster.
func runPlugin(in io.Reader, args ...string) (string, error) {
	var out strings.Builder
	root := newRootCommand(cli.NewStreams(in, &out, io.Discard))
	root.SetArgs(append(args, "--kubeconfig", os.DevNull, "--server", "://")) // The default is a real address.
	err := root.Execute()
	return out.String(), err
}

// These are refused before the cluster is asked anything, so the error is never that there is no cluster.
func TestCommandLinesThatAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"list --state done":                `--state: "done" is not one of`,
		"list --summary -o name":           "a summary has no names",
		"list -o xml":                      `--output: "xml" is not one of`,
		"list --config a --no-config":      "give only one of",
		"explain -f - job/a":               "not both",
		"plan":                             "name the config to try",
		"plan --config a --max-deletes=-1": "cannot be negative",
		"set job/a":                        "then a TTL",
		"set job/a -5m":                    `"-5m" is not a TTL`,
		"set job/a 1h --nonsense":          "See 'kubectl ttl set --help'",
		"hold job/a":                       "give --reason",
		"hold job/a -5":                    "See 'kubectl ttl hold --help'",
		"pause --until 2001-01-01":         "is already past",
		"approve -A -n ci":                 "give -A or -n, not both",
		"approve --no-config":              "only the installed config",
		"history --outcome lost":           `--outcome: "lost" is not one of`,
		"show job/a --namespace-uid all":   "--namespace-uid needs --archive",
		"wait job/a --for ready":           `--for: "ready" is not one of`,
		"wait -f - -l app=etl --no-config": "give -f, or names or a selector",
	} {
		t.Setenv("TTLGC_ARCHIVE", "")
		if _, err := runPlugin(nil, strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

type endlessZeros struct{}

func (endlessZeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestGrepEndsWithStatusTwoOnAnyError(t *testing.T) {
	for line, want := range map[string]string{
		"grep": "give a PATTERN", "grep a(": "missing closing )", `grep (a)\1`: "RE2", "grep a --nonsense": "See 'kubectl ttl grep --help'",
		"grep a -C x": "invalid argument", "grep a -C -1": "cannot be negative", "grep a --limit -1": "cannot be negative",
		"grep a --outcome lost": "is not one of", "grep a job/b job/c": "give one kind",
	} {
		_, err := runPlugin(nil, strings.Fields(line)...)
		if err == nil || !strings.Contains(err.Error(), want) || cli.ExitStatus(err) != 2 {
			t.Errorf("%s: got %v and the status %d, want %q", line, err, cli.ExitStatus(err), want)
		}
	}
}

func TestExplainOffline(t *testing.T) {
	const running = "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: a}}"
	const finished = `{apiVersion: batch/v1, kind: Job, metadata: {name: a, annotations: {ttlgc.dev/ttl: 1d%s}},
  status: {conditions: [{type: Complete, status: "True", lastTransitionTime: "2030-01-01T00:00:00Z"}]}}`
	job := func(more string) io.Reader {
		return strings.NewReader("---\n" + strings.Replace(finished, "%s", more, 1))
	}
	for name, tc := range map[string]struct {
		in        io.Reader
		now, want string
	}{
		"a date is its start":  {job(""), "2030-01-01", "scheduled, expires in 24h"},
		"a time":               {job(""), "2030-01-02t00:00:00z", "a in default: due"},
		"neither":              {job(""), "01/02/2030", "neither a date"},
		"the last day of all":  {job(", ttlgc.dev/hold-until: 9999-12-31"), "2030-01-01", "expires in 7969y (9999-12-31T23:59:59Z)"},
		"unfinished":           {strings.NewReader(running), "2030-01-01", "It has not finished, and ttlgc deletes only what has."},
		"in words":             {job(""), "2030-01-04", "It succeeded at 2030-01-01T00:00:00Z (3d ago): Kubernetes marked it Complete."},
		"input without an end": {endlessZeros{}, "2030-01-01", "larger than 128 MiB"},
	} {
		out, err := runPlugin(tc.in, "explain", "-f", "-", "--now", tc.now)
		if err != nil {
			out = err.Error()
		}
		if !strings.Contains(out, tc.want) {
			t.Errorf("%s: want %q in:\n%s", name, tc.want, out)
		}
	}
	out, err := runPlugin(strings.NewReader(running), "explain", "-f", "-", "-o", "wide")
	if want := `The test for failed is false: condition("Failed").`; err != nil || !strings.Contains(out, want) {
		t.Errorf("%v: want %q in:\n%s", err, want, out)
	}
}
