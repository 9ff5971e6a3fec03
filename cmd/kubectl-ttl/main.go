// Command kubectl-ttl is the kubectl plugin that shows what ttlgc will delete and why.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/diff"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/edit"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/forget"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/history"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/inspect"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/logs"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/migrate"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plan"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/rerun"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/wait"
)

// version is set by the linker.
var version = "devel"

func main() {
	klog.SetLogger(logr.Discard()) // client-go would repeat errors that the commands report.
	root := newRootCommand(cli.NewStreams(os.Stdin, os.Stdout, os.Stderr))
	// kubectl completes a plugin's arguments by running a program of this name.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-ttl") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	if err := root.Execute(); err != nil {
		if !errors.Is(err, cli.ErrQuiet) {
			for line := range strings.SplitSeq("error: "+err.Error(), "\n") {
				fmt.Fprintln(os.Stderr, escape.Line(line))
			}
		}
		os.Exit(cli.ExitStatus(err))
	}
}

func newRootCommand(streams *cli.Streams) *cobra.Command {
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
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	conn := cluster.NewConnection(streams, "ttlgc-plugin/"+version)
	conn.AddFlags(root)
	root.AddCommand(slices.Concat(
		report.Commands(streams, conn),
		inspect.Commands(streams, conn),
		plan.Commands(streams, conn),
		migrate.Commands(streams, conn),
		edit.Commands(streams, conn),
		history.Commands(streams, conn),
		logs.Commands(streams, conn),
		diff.Commands(streams, conn),
		rerun.Commands(streams, conn),
		forget.Commands(streams, conn),
		wait.Commands(streams, conn),
	)...)
	return root
}
