package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// Format is the value of -o.
type Format string

// AddFlag adds -o, and has the command refuse any format that is not allowed. It takes the command's PreRunE for that.
func (f *Format) AddFlag(cmd *cobra.Command, allowed ...string) {
	cmd.Flags().StringVarP((*string)(f), "output", "o", "", "Output `format`: "+strings.Join(allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *f == "" {
			return nil
		}
		return OneOf("--output", allowed, string(*f))
	}
}

// Structured reports whether the format is JSON or YAML.
func (f Format) Structured() bool { return f == "json" || f == "yaml" }

// Write encodes a value as YAML if that is the format, and otherwise as JSON.
func (f Format) Write(out io.Writer, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	text = append(text, '\n')
	if err == nil && f == "yaml" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

// OneOf returns an error that names the flag, unless all the values are allowed.
func OneOf(flag string, allowed []string, values ...string) error {
	for _, value := range values {
		if !slices.Contains(allowed, value) {
			return fmt.Errorf("%s: %q is not one of %s", flag, value, strings.Join(allowed, ", "))
		}
	}
	return nil
}
