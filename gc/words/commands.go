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

// NamespaceTarget is KubectlTarget for a Namespace.
func NamespaceTarget(name string) string { return KubectlTarget("namespace", "", name) }

var plainWord = regexp.MustCompile(`^[-A-Za-z0-9_./:=,+]+$`)

// ShellWord quotes a user's text where a shell would not take it as one word.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
