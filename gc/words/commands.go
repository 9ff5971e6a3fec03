package words

import (
	"cmp"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KubectlTarget names an object in a command that people are meant to copy.
func KubectlTarget(resource, namespace, name string) string {
	target := ShellWord(resource + "/" + cmp.Or(name, "NAME"))
	if namespace == metav1.NamespaceNone {
		return target
	}
	return "-n " + ShellWord(namespace) + " " + target
}

func NamespaceTarget(name string) string { return KubectlTarget("namespace", "", name) }

var plainWord = regexp.MustCompile(`^[-A-Za-z0-9_./:=,+]+$`)

func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
