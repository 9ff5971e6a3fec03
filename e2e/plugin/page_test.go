package plugin

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/proto"

	"github.com/ttlgc/ttlgc/e2e/browser"
	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
)

// pageReader has a browser, and the sample pages of the page's own tests. No cluster would accept some of their names.
type pageReader struct {
	*harness.Env
	browser *browser.Browser
}

func TestThePageInABrowser(t *testing.T) {
	if _, err := browser.Find(); errors.Is(err, browser.ErrNone) {
		harness.Skip(t, err.Error())
	}
	r := pageReader{Env: harness.Offline(t)}
	samples := exec.CommandContext(r.Ctx, "go", "-C", cluster.Tool("E2E_ROOT"), "test", "-vet=off", "-count=1",
		"./cmd/kubectl-ttl/internal/report/page", "-run=TestSamples", "-samples="+r.Cluster.Dir)
	r.Exec(samples).Succeeds()
	var err error
	r.browser, err = browser.Start(r.Ctx, r.Cluster)
	r.Must(err)
	defer func() { r.Must(r.browser.Close()) }()

	for _, sample := range []string{"empty", "one", "ordinary", "hostile", "huge"} {
		r.step(sample, func() { r.readsWellAndFetchesNothing(sample) })
	}
	r.step("text", r.textStaysText)
	r.step("policy", r.policyRefusesTheRest)
	r.step("colours", r.coloursFollowTheMedium)
	r.step("sorting", r.sortsByKeyboard)
	r.step("folding", r.foldsOnlyOnAScreenWithScripts)
}

// step is Env.Run without a control plane.
func (r pageReader) step(name string, body func()) {
	parent := r.T
	defer func() { r.T = parent }()
	parent.Run(name, func(t *testing.T) {
		r.T = t
		body()
	})
}

func desk() browser.Medium { return browser.Medium{Width: 1200, Height: 800} }

// paper is A4 within its margins, in a browser that is set to dark.
func paper() browser.Medium { return browser.Medium{Width: 680, Height: 1000, Print: true, Dark: true} }

func (r pageReader) open(sample string) {
	r.T.Helper()
	r.Must(r.browser.Show(desk()))
	r.Must(r.browser.Open(filepath.Join(r.Cluster.Dir, sample+".html")))
}

// ask gives the value of an expression as JavaScript writes it, which for a list is with commas.
func (r pageReader) ask(expression string) (answer string) {
	r.T.Helper()
	r.Must(r.browser.Evaluate("(async () => String(await ("+expression+")))()", &answer))
	return answer
}

func (r pageReader) readsWellAndFetchesNothing(sample string) {
	r.open(sample)
	check := string(r.Read(filepath.Join("testdata", "page_faults.js")))
	// At 865 pixels, the tables have just become too wide for a phone's layout.
	for _, medium := range []browser.Medium{desk(), {Width: 865, Height: 800, Dark: true}, {Width: 360, Height: 740}, paper()} {
		r.Must(r.browser.Show(medium))
		var faults []string
		r.Must(r.browser.Evaluate(check, &faults))
		if len(faults) > 0 {
			r.T.Errorf("on %+v:\n%s", medium, strings.Join(faults, "\n"))
		}
	}
	requests, complaints := r.browser.Traffic()
	r.Equal([]string{r.ask("location.href")}, requests)
	r.Equal([]string(nil), complaints)
}

func (r pageReader) textStaysText() {
	r.open("hostile")
	r.Equal("1,1,0", r.ask(`["script", "style", "img"].map(tag => document.querySelectorAll(tag).length)`))
	for _, place := range []string{"head title", "h1", ".scope", "#unseen li", "svg title", "#sources tbody th", "#stuck td small"} {
		text := r.ask(fmt.Sprintf("document.querySelector(%q).textContent", place))
		r.Contains(text, `<script>document.title="ran"</script><img src=x.png>`)
	}
}

// The policy is what would stop markup that got past the template.
func (r pageReader) policyRefusesTheRest() {
	r.open("ordinary")
	refused := map[string]string{"img-src": `<img src="x.png">`, "script-src-elem": `<script>document.title = "ran"</script>`}
	for directive, markup := range refused {
		r.Equal(directive, r.ask(fmt.Sprintf(`new Promise(resolve => {
			document.addEventListener("securitypolicyviolation", event => resolve(event.effectiveDirective), {once: true});
			setTimeout(resolve, %d, "nothing was refused");
			document.body.append(document.createRange().createContextualFragment(%q));
		})`, harness.Patience.Milliseconds(), markup)))
	}
}

func (r pageReader) coloursFollowTheMedium() {
	r.open("ordinary")
	night := desk()
	night.Dark = true
	for medium, dark := range map[browser.Medium]bool{desk(): false, night: true, paper(): false} {
		r.Must(r.browser.Show(medium))
		r.Equal(fmt.Sprint(dark), r.ask(`getComputedStyle(document.documentElement).backgroundColor.match(/\d+/)[0] < 128`))
	}
}

func (r pageReader) sortsByKeyboard() {
	r.open("ordinary")
	const table = `document.querySelector("#sources table")`
	press := func(heading, order string, column int, want string, keys ...browser.Key) {
		r.T.Helper()
		r.Must(r.browser.Press(append(keys, browser.Enter())...))
		r.Equal(heading+" "+order, r.ask(`[...`+table+`.querySelectorAll("[aria-sort]")].map(th => th.textContent + " " + th.ariaSort)`))
		const firstCells = `[...%s.tBodies[0].rows].slice(0, 4).map(row => row.cells[%d].textContent).join(" | ")`
		r.Equal(want, r.ask(fmt.Sprintf(firstCells, table, column)))
	}
	r.ask(table + `.querySelector("button").focus()`)
	press("Namespace", "ascending", 0, "team-1 | team-2 | team-3 | team-4")
	press("Namespace", "descending", 0, "team-12 | team-11 | team-10 | team-9")
	press("Runs", "descending", 1, "1,200 | 600 | 400 | 300", browser.Tab())
	press("Size", "descending", 5, "5.7 MiB | 2.9 MiB | 1.9 MiB | 1.4 MiB", browser.Tab(), browser.Tab(), browser.Tab(), browser.Tab())
	press("Size", "ascending", 5, "488 KiB | 532 KiB | 586 KiB | 649 KiB")
	press("Oldest", "descending", 6, "371 days | 334 days | 297 days | 260 days", browser.Tab())
}

func (r pageReader) foldsOnlyOnAScreenWithScripts() {
	shown := func(selector string) string {
		const visible = `[...document.querySelector("#sources .table").querySelectorAll(%q)].filter(e => e.checkVisibility()).length`
		return r.ask(fmt.Sprintf(visible, selector))
	}
	r.open("ordinary")
	r.Equal("10", shown("tbody tr"))
	r.Must(r.browser.Show(paper()))
	r.Equal([]string{"12", "0"}, []string{shown("tbody tr"), shown(".fold")})
	r.Must(r.browser.Show(desk()))
	r.ask(`document.querySelector("#sources .fold").click()`)
	r.Equal("12", shown("tbody tr"))

	r.Must(proto.EmulationSetScriptExecutionDisabled{Value: true}.Call(r.browser))
	r.open("ordinary")
	r.Equal([]string{"12", "0"}, []string{shown("tbody tr"), shown("button")})
	r.Equal("3", r.ask(`document.querySelectorAll("svg[role=img]").length`))
}
