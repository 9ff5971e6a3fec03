package plugin

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const goldenFolder = "testdata/golden"

// transcripts gathers what a user sees of each command.
type transcripts struct {
	scene
	byCommand map[string]string
}

// show gives each line to `kubectl ttl` in a shell. The situation is for the reader of the files.
func (g *transcripts) show(situation string, lines ...string) {
	g.T.Helper()
	for _, line := range lines {
		shell := g.Cluster.Command(g.Ctx, "sh", "-c", "kubectl ttl "+line)
		shell.Dir, shell.Env = g.Cluster.Dir, append(shell.Env, "TZ=UTC", "TTLGC_ARCHIVE="+g.store.URL)
		r := g.Exec(shell)
		text := r.Out
		if r.ErrOut != "" {
			text += "--- stderr\n" + r.ErrOut
		}
		text = steady(text, g.start)
		command, _, _ := strings.Cut(line, " ")
		if heading := "# " + situation + "\n\n"; !strings.Contains(g.byCommand[command], heading) {
			g.byCommand[command] += heading
		}
		g.byCommand[command] += fmt.Sprintf("$ kubectl ttl %s\n%s--- exit status %d\n\n", line, text, r.Status)
		if command != "help" && !strings.Contains(line, " -o ") {
			g.checkWidth(line, text)
		}
	}
}

// tableRow matches a line with a gap between columns. A terminal may wrap a sentence at no loss.
var tableRow = regexp.MustCompile(`(?m)^.*\S  +\S.*$`)

func (g *transcripts) checkWidth(line, text string) {
	g.T.Helper()
	for _, row := range tableRow.FindAllString(text, -1) {
		if width := utf8.RuneCountInString(row); width > 100 {
			g.T.Errorf("`kubectl ttl %s` has a row of %d columns:\n%s", line, width, row)
		}
	}
}

// checkFiles compares or rewrites them. It fails for a command in the help that was not shown, and for a file of no command.
func (g *transcripts) checkFiles() {
	_, listed, _ := strings.Cut(g.Kubectl("ttl --help").Out, "Available Commands:\n")
	listed, _, _ = strings.Cut(listed, "\n\n")
	var want []string
	for row := range strings.Lines(listed) {
		command := strings.Fields(row)[0]
		path, text := filepath.Join(goldenFolder, command+".txt"), strings.TrimSuffix(g.byCommand[command], "\n")
		want = append(want, path)
		g.Run(command, func() {
			if text == "" {
				g.T.Fatal("the test does not run this command, so it has no golden file")
			}
			if *update {
				g.Must(os.WriteFile(path, []byte(text), 0o600))
			}
			g.Equal(strings.Split(string(g.Read(path)), "\n"), strings.Split(text, "\n"))
		})
	}
	files, err := filepath.Glob(filepath.Join(goldenFolder, "*"))
	g.Must(err)
	g.Equal(want, files)
}
