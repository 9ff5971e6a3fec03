package install

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	inlineCode  = regexp.MustCompile("`([^`]+)`")
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^-\w ]`)
	// A command ends at a comment, a pipe or a redirection.
	commandLineOf = regexp.MustCompile(`^\s*(?:\$ )?((?:kubectl|ttlgc|helm|make) .*?)(?:\s+[#|>](?:\s.*)?)?$`)
	shellWord     = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
)

func TestTheManual(t *testing.T) {
	e := harness.Bare(t)
	// This comes first because it installs the chart, whose CRD the pages' YAML needs.
	e.Run("the README's commands do what their comments say", func() { followTheReadme(e) })
	pages, err := filepath.Glob(cluster.Tool("E2E_ROOT", "docs", "*.md"))
	e.Must(err)
	checked, yamlBlocks := map[string]bool{}, 0
	for _, page := range append(pages, cluster.Tool("E2E_ROOT", "README.md")) {
		e.Run(filepath.Base(page), func() {
			text := string(e.Read(page))
			var lines []string
			for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
				switch block[1] {
				case "yaml":
					checkManualYAML(e, block[2])
					yamlBlocks++
				case "sh", "console":
					lines = append(lines, strings.Split(strings.ReplaceAll(block[2], "\\\n", ""), "\n")...)
				}
			}
			prose := fencedBlock.ReplaceAllString(text, "")
			for _, code := range inlineCode.FindAllStringSubmatch(prose, -1) {
				lines = append(lines, strings.ReplaceAll(code[1], "\n", " "))
			}
			for _, line := range lines {
				if command := commandLineOf.FindStringSubmatch(line); command != nil && !checked[command[1]] {
					checked[command[1]] = true
					checkManualCommand(e, shellWord.FindAllString(command[1], -1))
				}
			}
			for _, target := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose, ""), -1) {
				checkLink(e, page, target[1], target[2])
			}
		})
	}
	if len(checked) < 50 || yamlBlocks < 10 {
		t.Errorf("found only %d commands and %d blocks of YAML", len(checked), yamlBlocks)
	}
}

// checkManualYAML gives a block to whatever reads its kind of YAML.
func checkManualYAML(e *harness.Env, text string) {
	e.T.Helper()
	if strings.HasPrefix(strings.TrimSpace(text), "- ") {
		text = "rules:\n" + text
	}
	var keys map[string]any
	e.Must(yaml.Unmarshal([]byte(text), &keys))
	file := e.File("block.yaml", text)
	switch {
	case keys["kind"] == "Config":
		e.Kubectl("ttl check", file)
	case keys["kind"] != nil:
		e.Kubectl("create --dry-run=server --validate=strict -f", file)
	case keys["rules"] != nil || keys["grace"] != nil:
		e.Kubectl("ttl check", e.File("block.yaml", cluster.ConfigText(text)))
	case keys["spec"] != nil: // This is a part of another tool's object, and can only be parsed.
	default:
		e.Helm("template", "ttlgc", harness.Chart(), "--values", file).Succeeds()
		if keys["config"] != nil {
			e.Kubectl("ttl check", file)
			e.Kubectl("ttl list -A --summary --config", file)
		}
	}
}

// checkManualCommand adds --help, so that a program reads its subcommand and flags, and does nothing.
func checkManualCommand(e *harness.Env, words []string) {
	e.T.Helper()
	for i, word := range words {
		words[i] = strings.Trim(word, `"'`)
	}
	args := append(slices.Clone(words[1:]), "--help")
	var r harness.Result
	switch words[0] {
	case "make":
		makefile := string(e.Read(cluster.Tool("E2E_ROOT", "Makefile")))
		for _, word := range words[1:] {
			if variable, _, assigns := strings.Cut(word, "="); assigns {
				word = "$(" + variable + ")"
			} else {
				word = "\n" + word + ":"
			}
			if !strings.Contains(makefile, word) {
				e.T.Errorf("%s: the Makefile has no %q", words, word)
			}
		}
		return
	case "kubectl":
		command := e.Cluster.Kubectl(e.Ctx, args...)
		command.Env = append(command.Env, "PATH="+cluster.Tool("E2E_ROOT", "bin")) // The race build takes far longer to start.
		r = e.Exec(command)
	case "helm":
		r = e.Helm(args...)
	case "ttlgc":
		r = e.Exec(e.Cluster.Command(e.Ctx, cluster.Tool("E2E_BIN", "ttlgc"), args...))
	}
	// For a subcommand that it lacks, the plugin prints its general help.
	isPlugin := len(words) > 2 && words[1] == "ttl" && !strings.HasPrefix(words[2], "-")
	if r.Status != 0 || isPlugin && !strings.Contains(r.Out, "kubectl ttl "+words[2]) {
		e.T.Errorf("%s: %s", words, r.ErrOut)
	}
}

func checkLink(e *harness.Env, page, path, anchor string) {
	e.T.Helper()
	target := page
	if path != "" {
		target = filepath.Join(filepath.Dir(page), path)
	}
	if _, err := os.Stat(target); err != nil {
		e.T.Error(err)
	} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(e.Read(target)), -1), func(title []string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
	}) {
		e.T.Errorf("%s has no heading for #%s", filepath.Base(target), anchor)
	}
}
