// Command kubectl-ttl is the kubectl plugin that shows what ttlgc will delete and why.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
)

// version is set by the linker.
var version = "devel"

// exitError ends the program with a status other than 1.
type exitError struct {
	status int
	error
}

func main() {
	klog.SetLogger(logr.Discard()) // client-go would repeat errors that the commands report
	root := newRootCommand(newInvocation(os.Stdin, os.Stdout, os.Stderr))
	// kubectl completes a plugin's arguments by running a program of this name.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-ttl") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	if err := root.Execute(); err != nil {
		for line := range strings.SplitSeq("error: "+err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, printable(line))
		}
		if exit, found := errors.AsType[exitError](err); found {
			os.Exit(exit.status)
		}
		os.Exit(1)
	}
}

var negativeNumberAsFlag = regexp.MustCompile(`unknown shorthand flag: '[0-9]' in (\S+)`)

func newRootCommand(s *invocation) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-ttl",
		Short: "See what ttlgc will delete and why, and change it",
		Long: "See what ttlgc will delete and why, and change it.\n\n" +
			"Verdicts come from the daemon's own code and its installed config, read with your credentials.",
		Version:       version,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl ttl"},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(s.in)
	root.SetOut(s.out)
	root.SetErr(s.errOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if match := negativeNumberAsFlag.FindStringSubmatch(err.Error()); match != nil && cmd.Name() == "set" {
			return checkTTL(match[1])
		}
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	s.addFlags(root)
	root.AddCommand(
		newListCommand(s), newExplainCommand(s), newPlanCommand(s), newCheckCommand(s), newKindsCommand(s), newWaitCommand(s),
		newSetCommand(s), newHoldCommand(s), newReleaseCommand(s), newPauseCommand(s), newResumeCommand(s),
		newStatusCommand(s), newApproveCommand(s), newHistoryCommand(s), newShowCommand(s), newLogsCommand(s),
	)
	return root
}
