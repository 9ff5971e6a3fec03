package config

import (
	"strings"
	"testing"
)

func backups(more string) string {
	return `kinds: [{resource: backups.example.com, kind: Backup, succeeded: 'condition("Done")', finishedAt: 'conditionTime("Done")', ` +
		more + "}]"
}

func TestTheKeyRerunChangesNoVerdict(t *testing.T) {
	const resource, body = "backups.example.com", "rerun: {drop: [spec.abort], cases: [{refuse: no}]}"
	without, empty, with := mustLoad(t, backups("")), mustLoad(t, backups("rerun: {}")), mustLoad(t, backups(body))
	if got, released := without.Hash(), "c91e796c999e4b821"; got != released {
		t.Errorf("the hash of a config without the key is %s, but was %s in the releases before it", got, released)
	}
	if without.Hash() == empty.Hash() || empty.Hash() == with.Hash() || with.Hash() != mustLoad(t, backups(body)).Hash() {
		t.Error("the hash must follow the key's content, and nothing else")
	}
	if without.Fingerprint(resource) != with.Fingerprint(resource) {
		t.Error("the key has changed the fingerprint, so every object would be read again")
	}
}

func TestFaultsUnderRerun(t *testing.T) {
	for body, want := range map[string]string{
		"rerun: true":                            "kinds[0].rerun: must be a mapping",
		"rerun: {drops: []}":                     "did you mean drop?",
		"rerun: {drop: [spec.a, 'spec..b']}":     `rerun.drop[1]: "spec..b" is not a path`,
		"rerun: {drop: ['spec.**']}":             "cannot end in **",
		"rerun: {marks: ['a=b']}":                "is not the key of a label",
		"rerun: {cases: [{when: 'true'}]}":       "one of drop, warn and refuse",
		"rerun: {cases: [{when: '1', warn: w}]}": "rerun.cases[0].when: the expression gives int",
		"rerun: {longestName: 5}":                "must be from 20 to 253",
	} {
		_, err := Load([]byte("apiVersion: ttlgc.dev/v1\nkind: Config\n" + backups(body)))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}
