package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
)

// Selection holds the flags that choose objects beside a command's arguments. The zero value means all in the current namespace.
type Selection struct {
	AllNamespaces bool
	Selector      string
}

// AddFlags adds -A and -l.
func (s *Selection) AddFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.AllNamespaces, "all-namespaces", "A", false, "Look in all namespaces")
	cmd.Flags().StringVarP(&s.Selector, "selector", "l", "", "Only objects that match this label `selector`")
}

// LabelSelector parses the value of -l.
func (s *Selection) LabelSelector() (labels.Selector, error) {
	selector, err := labels.Parse(s.Selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	return selector, nil
}

// RequireExplicit refuses arguments that would reach every object of a kind by accident.
func (s *Selection) RequireExplicit(targets []Target) error {
	if s.Selector == "" && (len(targets) == 0 || slices.ContainsFunc(targets, func(t Target) bool { return t.Name == "" })) {
		return errors.New("say which objects: KIND/NAME, KIND NAME, or KIND -l SELECTOR")
	}
	return nil
}

// Reference is a kind as the user typed it, with the name of an object or with none.
type Reference struct{ Kind, Name string }

// SplitArguments reads kubectl's forms: KIND/NAME..., KIND NAME... and KIND[,KIND].
func SplitArguments(args []string) ([]Reference, error) {
	var references []Reference
	if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "/") }) {
		for _, arg := range args {
			kind, name, _ := strings.Cut(arg, "/")
			if kind == "" || name == "" || strings.Contains(name, "/") {
				return nil, fmt.Errorf("%q is not KIND/NAME", arg)
			}
			references = append(references, Reference{kind, name})
		}
		return references, nil
	}
	if len(args) == 0 {
		return nil, nil
	}
	for kind := range strings.SplitSeq(args[0], ",") {
		if len(args) == 1 {
			references = append(references, Reference{Kind: kind})
		}
		for _, name := range args[1:] {
			if name == "" { // An unset shell variable must not mean every object.
				return nil, errors.New("an object's name is empty")
			}
			references = append(references, Reference{kind, name})
		}
	}
	return references, nil
}
