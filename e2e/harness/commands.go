package harness

import (
	"bytes"
	"os/exec"
	"regexp"
	"strings"
)

// Result is how a command has ended.
type Result struct {
	Out, ErrOut string
	Status      int
	test        *Test
}

// Kubectl is Try, and expects success.
func (e *Env) Kubectl(line string, more ...string) Result {
	e.T.Helper()
	return e.Try(line, more...).Succeeds()
}

// Try runs kubectl as the administrator, with the words of line and then any more arguments.
func (e *Env) Try(line string, more ...string) Result {
	e.T.Helper()
	return e.Exec(e.Cluster.Kubectl(e.Ctx, append(strings.Fields(line), more...)...))
}

// Obey runs the command that a message quotes, as someone who pastes it into a shell would.
func (e *Env) Obey(message string) {
	e.T.Helper()
	quoted := regexp.MustCompile("`(kubectl [^`]+)`").FindStringSubmatch(message)
	if quoted == nil {
		e.T.Fatalf("no command in %q", message)
	}
	e.Exec(e.Cluster.Command(e.Ctx, "sh", "-c", quoted[1])).Succeeds()
}

// Exec runs a command to its end.
func (t *Test) Exec(command *exec.Cmd) Result {
	t.T.Helper()
	return t.Begin(command)()
}

// Begin starts a command, and returns the function that waits for it.
func (t *Test) Begin(command *exec.Cmd) func() Result {
	t.T.Helper()
	var out, errOut bytes.Buffer
	command.Stdout, command.Stderr = &out, &errOut
	t.Must(command.Start())
	return func() Result {
		_ = command.Wait() // Status tells of a failure.
		return Result{Out: out.String(), ErrOut: errOut.String(), Status: command.ProcessState.ExitCode(), test: t}
	}
}

// Succeeds ends the test unless the status is 0.
func (r Result) Succeeds() Result {
	r.test.T.Helper()
	if r.Status != 0 {
		r.test.T.Fatalf("exit status %d:\n%s%s", r.Status, r.Out, r.ErrOut)
	}
	return r
}

// Fails expects the command to have ended with that status, and to have said why.
func (r Result) Fails(status int, causes ...string) {
	r.test.T.Helper()
	if r.Status != status {
		r.test.T.Errorf("exit status %d, want %d:\n%s%s", r.Status, status, r.Out, r.ErrOut)
	}
	r.test.Contains(r.ErrOut, causes...)
}

// Squeezed makes tables comparable whatever their padding.
func Squeezed(text string) string { return regexp.MustCompile(` +`).ReplaceAllString(text, " ") }
