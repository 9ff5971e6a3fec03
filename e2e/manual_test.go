package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/e2e/cluster"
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
	e := newEnv(t)
	e.must(e.InstallPolicies(e.ctx))
	pages, err := filepath.Glob(cluster.Tool("E2E_ROOT", "docs", "*.md"))
	e.must(err)
	checked, yamlBlocks := map[string]bool{}, 0
	for _, page := range append(pages, cluster.Tool("E2E_ROOT", "README.md")) {
		e.run(filepath.Base(page), func(e *env) {
			text := string(e.read(page))
			var lines []string
			for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
				switch block[1] {
				case "yaml":
					e.checkManualYAML(block[2])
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
					e.checkManualCommand(shellWord.FindAllString(command[1], -1))
				}
			}
			for _, target := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose, ""), -1) {
				e.checkLink(page, target[1], target[2])
			}
		})
	}
	if len(checked) < 50 || yamlBlocks < 10 {
		t.Errorf("found only %d commands and %d blocks of YAML", len(checked), yamlBlocks)
	}
}

// checkManualYAML gives a block to whatever reads its kind of YAML.
func (e *env) checkManualYAML(text string) {
	e.t.Helper()
	if strings.HasPrefix(strings.TrimSpace(text), "- ") {
		text = "rules:\n" + text
	}
	var keys map[string]any
	e.must(yaml.Unmarshal([]byte(text), &keys))
	file := e.file("block.yaml", text)
	switch {
	case keys["kind"] == "Config":
		e.kubectl("ttl check", file)
	case keys["kind"] != nil:
		e.kubectl("create --dry-run=server --validate=strict -f", file)
	case keys["rules"] != nil || keys["grace"] != nil:
		e.kubectl("ttl check", e.file("block.yaml", cluster.ConfigText(text)))
	case keys["spec"] != nil: // a part of another tool's object, which can only be parsed
	default:
		e.succeeded(e.helm("template", "ttlgc", chart(), "--values", file))
		if keys["config"] != nil {
			e.kubectl("ttl check", file)
			e.kubectl("ttl list -A --summary --config", file)
		}
	}
}

// checkManualCommand adds --help, so that a program reads its subcommand and flags, and does nothing.
func (e *env) checkManualCommand(words []string) {
	e.t.Helper()
	for i, word := range words {
		words[i] = strings.Trim(word, `"'`)
	}
	args := append(slices.Clone(words[1:]), "--help")
	var r result
	switch words[0] {
	case "make":
		makefile := string(e.read(cluster.Tool("E2E_ROOT", "Makefile")))
		for _, word := range words[1:] {
			if variable, _, assigns := strings.Cut(word, "="); assigns {
				word = "$(" + variable + ")"
			} else {
				word = "\n" + word + ":"
			}
			if !strings.Contains(makefile, word) {
				e.t.Errorf("%s: the Makefile has no %q", words, word)
			}
		}
		return
	case "kubectl":
		command := e.Kubectl(e.ctx, args...)
		command.Env = append(command.Env, "PATH="+cluster.Tool("E2E_ROOT", "bin")) // the race build takes far longer to start
		r = e.begin(command)()
	case "helm":
		r = e.helm(args...)
	case "ttlgc":
		r = e.begin(e.Command(e.ctx, cluster.Tool("E2E_BIN", "ttlgc"), args...))()
	}
	// For a subcommand that it lacks, the plugin prints its general help.
	isPlugin := len(words) > 2 && words[1] == "ttl" && !strings.HasPrefix(words[2], "-")
	if r.status != 0 || isPlugin && !strings.Contains(r.out, "kubectl ttl "+words[2]) {
		e.t.Errorf("%s: %s", words, r.errOut)
	}
}

func (e *env) checkLink(page, path, anchor string) {
	e.t.Helper()
	target := page
	if path != "" {
		target = filepath.Join(filepath.Dir(page), path)
	}
	if _, err := os.Stat(target); err != nil {
		e.t.Error(err)
	} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(e.read(target)), -1), func(title []string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
	}) {
		e.t.Errorf("%s has no heading for #%s", filepath.Base(target), anchor)
	}
}
