package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/informers"
)

// These are grep's exit statuses, beside 0 for a match.
const (
	statusNoMatch = 1
	statusTrouble = 2
)

type grepOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
	archive *records.Reader

	ignoreCase     bool
	context, limit int
	isOwnLimit     bool // The user has given --limit.
}

func newGrepCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &grepOptions{streams: streams, conn: conn, archive: records.NewReader(streams, conn)}
	cmd := &cobra.Command{
		Use:   "grep PATTERN [KIND[/NAME]]",
		Short: "Search the saved logs of finished jobs, the newest first",
		Long: "Search the saved logs of finished jobs, the newest first, with every attempt of each container.\n" +
			"PATTERN is a regular expression in Go's syntax (RE2), which is close to that of grep -E. It is matched against each line.\n" +
			"Each line starts with the arguments that make `kubectl ttl logs` print its log. Those before --pod also suit `show`.\n" +
			"The exit status is 0 if a line matched, 1 if none did, and 2 if anything went wrong.",
		Example: `  # Which of the nightly runs ran out of memory?
  kubectl ttl grep -i 'out of memory|oom' cronjob/nightly

  # All failures of this week, everywhere, with two lines round each match
  kubectl ttl grep -C 2 'connection refused' -A --outcome failed --since 7d --limit 0

  # A pattern that starts with a dash
  kubectl ttl grep -- --force job/migrate`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.isOwnLimit = cmd.Flags().Changed("limit")
			switch matched, err := o.run(cmd.Context(), args); {
			case err != nil:
				return cli.WithExitStatus(statusTrouble, err)
			case !matched:
				return cli.WithExitStatus(statusNoMatch, cli.ErrQuiet)
			}
			return nil
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return cli.WithExitStatus(statusTrouble, cmd.Root().FlagErrorFunc()(cmd, err))
	})
	o.archive.AddFlags(cmd)
	o.archive.AddFilters(cmd)
	o.archive.AddAllNamespaces(cmd)
	completeRun := cmd.ValidArgsFunction
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeRun(cmd, args[1:], typed)
	}
	cmd.Flags().BoolVarP(&o.ignoreCase, "ignore-case", "i", false, "Take upper and lower case as the same")
	cmd.Flags().IntVarP(&o.context, "context-lines", "C", 0, "Print this `number` of lines before and after each match")
	cmd.Flags().IntVar(&o.limit, "limit", 1000, "Search at most this `number` of runs, or with 0 all")
	return cmd
}

// compilePattern takes each line of the text as a pattern of its own, as grep does.
func compilePattern(text string, ignoreCase bool) (*regexp.Regexp, error) {
	var patterns []string
	for line := range strings.SplitSeq(text, "\n") {
		line = cmp.Or(strings.TrimSuffix(line, "\r"), line) // It may come from a file with CRLFs.
		_, err := regexp.Compile(line)
		if fault, isFault := errors.AsType[*syntax.Error](err); isFault {
			return nil, fmt.Errorf("the pattern is not valid: %s: `%s`\n"+
				"It is in Go's syntax (RE2), where a backslash makes a sign such as ( or [ literal", fault.Code, fault.Expr)
		}
		patterns = append(patterns, line)
	}
	if text = patterns[0]; len(patterns) > 1 {
		text = "(?:" + strings.Join(patterns, ")|(?:") + ")"
	}
	if ignoreCase {
		text = "(?i)" + text
	}
	return regexp.Compile(text)
}

// grepsOwnOperator finds an escape that is an operator to grep, and only a literal sign to Go.
var grepsOwnOperator = regexp.MustCompile(`^(?:[^\\]|\\.)*?(\\[|<>{])`)

func (o *grepOptions) run(ctx context.Context, args []string) (matched bool, _ error) {
	if len(args) == 0 {
		return false, errors.New("give a PATTERN, and then perhaps KIND or KIND/NAME")
	}
	if o.limit < 0 || o.context < 0 {
		return false, errors.New("--limit and -C cannot be negative")
	}
	pattern, err := compilePattern(args[0], o.ignoreCase)
	if err != nil {
		return false, err
	}
	search, err := o.archive.Search(ctx, args[1:])
	if err != nil {
		return false, err
	}
	g := &grep{
		streams: o.streams, search: search, progress: o.streams.StartProgress(),
		lines:   newMatcher(pattern, o.context, o.streams.Out),
		origins: origins{withNamespace: o.archive.Selection.AllNamespaces, filter: search.Filter, seen: map[string]bool{}},
	}
	asked := search.String()
	var live newestLive
	if search.Eager = true; search.Filter.Name != "" || search.Filter.Scheduler.Name != "" {
		live = sortOut(newLiveRuns(o.streams, o.conn, o.archive, search).candidates(ctx), search.Filter)
	}
	if live.running != nil && !live.running.run().unread {
		search.OnlyRuns = len(live.running) == 1 && search.NamesOne()
		o.warnOfLiveRun(live.running, "has not finished, so it has no record to search")
	}
	more, err := search.Pages(ctx, o.limit, func(runs []record.Run) error { return g.searchRuns(ctx, runs) })
	if live.finished != nil && err == nil && !more && !g.origins.seen[string(live.finished.run().uid)] && g.tally.unreadRuns == 0 {
		o.warnOfLiveRun(live.finished, "has no record to search")
	}
	if g.tally.runs == 0 && err == nil {
		none := fmt.Errorf("%s: the archive has no record to search%s", asked, search.Caveat())
		if len(args) > 1 || search.Doubted() { // To grep, too, a missing file is an error.
			return false, none
		}
		o.streams.Warnf("%v", none)
	}
	for _, warning := range g.tally.warnings(more && err == nil) {
		o.streams.Warnf("%s", warning)
	}
	if escaped := grepsOwnOperator.FindStringSubmatch(args[0]); escaped != nil && !g.lines.matched {
		o.streams.Warnf(`in Go's syntax %s stands for the sign itself; write | for "or", \b for a word's edge, {N} to repeat`, escaped[1])
	}
	switch _, isOpen := search.Filter.Descendant.Prefix(); {
	case err != nil:
	case search.Doubted() && (isOpen || !g.lines.matched): // A match in a descendant that was named in full is what was asked for.
		err = errors.New("it has searched only among the runs that could be read")
		if len(args) == 1 {
			err = fmt.Errorf("%w; to ask for no others, give a kind, such as jobs", err)
		}
	case more && !g.lines.matched && !o.isOwnLimit:
		err = errors.New("no line matched, but not every run was searched")
	}
	return g.lines.matched, errors.Join(g.tally.err(), err)
}

// warnOfLiveRun is for a user who may expect that a run in the cluster is searched too.
func (o *grepOptions) warnOfLiveRun(line lineage, why string) {
	o.streams.Warnf("%s %s; `kubectl ttl logs` reads it", records.Name(line.run().summary()), why)
}

// grep is one search through logs.
type grep struct {
	streams  *cli.Streams
	search   *records.Search
	progress *cli.Progress
	shownAt  time.Time
	lines    *matcher
	origins  origins
	tally    tally

	log *record.Container // It is nil unless a log is being searched.
}

func (g *grep) searchRuns(ctx context.Context, runs []record.Run) error {
	defer g.progress.Clear()
	var readable []record.Run
	covers := map[record.Identity]func(record.Container) bool{}
	for _, run := range runs {
		g.showProgress()
		var err error
		if covers[run.Identity], err = g.coverage(ctx, run); err == nil {
			readable = append(readable, run)
		} else {
			g.tally.addRun(&run, err)
		}
	}
	return g.search.EachLog(ctx, readable, func(run *record.Run, piece archive.LogPiece) error {
		switch {
		case piece.Step == archive.RecordEnds:
			g.tally.addRun(run, piece.Err)
			g.log, g.origins.seen[run.UID] = nil, true
		case piece.Step == archive.LogBegins && covers[run.Identity](*piece.Container):
			g.log = piece.Container
			g.lines.begin(g.origins.of(run, *g.log))
		case piece.Step == archive.LogText && g.log != nil:
			g.lines.add(piece.Text)
		case piece.Step == archive.LogEnds && g.log != nil:
			g.tally.addLog(run, *g.log, errors.Join(piece.Err, g.lines.end()))
			g.log = nil
		}
		if g.lines.hasOutput() {
			g.progress.Clear()
			return g.lines.flush()
		}
		g.showProgress()
		return nil
	})
}

// coverage says which of a run's logs are meant. If a descendant was named, only those beneath it are.
func (g *grep) coverage(ctx context.Context, run record.Run) (func(record.Container) bool, error) {
	named, pods := g.search.Filter.Descendant, informers.Pods().Resource
	switch {
	case run.Error != "":
		return nil, errors.New(run.Error)
	case named.Resource == "" || named.Resource == pods:
		return func(c record.Container) bool { return named.Matches(pods, c.Pod) }, nil
	}
	whole, err := g.search.Get(ctx, run)
	if err != nil {
		return nil, err
	}
	beneath, err := records.PodsBeneath(ctx, g.search.Source, whole, named)
	g.tally.unplaced += beneath.Unplaced
	return beneath.Has, err
}

func (g *grep) showProgress() {
	const interval = 100 * time.Millisecond
	if time.Since(g.shownAt) >= interval {
		g.shownAt = time.Now()
		g.progress.Showf("Searched %s of %s", cli.Count(g.tally.searched, "log"), cli.Count(g.tally.runs, "run"))
	}
}
