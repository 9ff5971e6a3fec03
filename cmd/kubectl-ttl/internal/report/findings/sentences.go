package findings

import (
	"fmt"
	"strings"
)

// Headline answers in one sentence how much has been left behind, and how much of that stays for good.
func (r *Report) Headline() string {
	total, never := r.Total.Amount, r.Total.NeverDeleted.Runs
	if total.Runs == 0 {
		return r.place() + " has no finished runs."
	}
	found := fmt.Sprintf("%s has %s", r.place(), Count(total.Runs, "finished run"))
	if total.Dependents > 0 {
		found += " with " + Count(total.Dependents, "dependent")
	}
	found += fmt.Sprintf(" (about %s)", Size(total.Bytes))
	nothing := "nothing will ever delete"
	if len(r.Unseen) > 0 {
		nothing = "nothing is known to delete"
	}
	switch {
	case total.Runs == 1 && never == 0:
		return found + ", and something is set to delete it."
	case total.Runs == 1:
		return fmt.Sprintf("%s, and %s it.", found, nothing)
	case never == 0:
		return found + ", and something is set to delete each of them."
	case never == total.Runs:
		return fmt.Sprintf("%s, and %s any of them.", found, nothing)
	}
	return fmt.Sprintf("%s, and %s %s of those runs.", found, nothing, Number(never))
}

func (r *Report) place() string {
	switch {
	case len(r.Unseen) > 0 && r.Namespace != "":
		return "As far as could be seen, the namespace " + r.Namespace
	case len(r.Unseen) > 0:
		return "As far as could be seen, this cluster"
	case r.Namespace != "":
		return "The namespace " + r.Namespace
	}
	return "This cluster"
}

// Lead is the few sentences that follow the Headline.
func (r *Report) Lead() string {
	text := strings.TrimSpace(r.Installation() + " " + r.Outlook())
	if r.PrunedAfterAYear > 0 {
		text = fmt.Sprintf("Another %s will stay for over a year, until a history limit applies. %s", Number(r.PrunedAfterAYear), text)
	}
	if r.Forecast.InGrace > 0 {
		text += fmt.Sprintf(" A grace period still holds back %s of those due now.", Number(r.Forecast.InGrace))
	}
	return text
}

// Outlook says in one sentence what the Forecast's config removes. It is empty if there are no runs.
func (r *Report) Outlook() string {
	if r.Total.Runs == 0 || len(r.Forecast.Days) == 0 {
		return ""
	}
	var opening string
	switch {
	case r.Forecast.Basis == File:
		opening = "With the given config, ttlgc would remove"
	case r.Forecast.Basis == Proposed:
		opening = "With a few cautious rules, ttlgc would remove"
	case r.Daemon == Running:
		opening = "The installed config removes"
	default:
		opening = "If ttlgc were deleting, the installed config would remove"
	}
	now, last := r.Forecast.Ends()
	switch {
	case last.Objects() == 0:
		return opening + " nothing within 30 days."
	case now.Objects() == 0:
		return fmt.Sprintf("%s nothing now, and %s within 30 days.", opening, last.phrase())
	case now == last:
		return fmt.Sprintf("%s %s now, and no more within 30 days.", opening, now.phrase())
	}
	return fmt.Sprintf("%s %s now, and %s in all within 30 days.", opening, now.phrase(), last.phrase())
}

func (d Day) phrase() string {
	text := Count(d.Runs, "run")
	switch {
	case d.Runs == 0:
		text = Count(d.Dependents, "dependent")
	case d.Dependents > 0:
		text += " and " + Count(d.Dependents, "dependent")
	}
	if d.StorageBytes > 0 {
		text += fmt.Sprintf(" (with %s of storage)", Size(d.StorageBytes))
	}
	return text
}

// Installation says in one sentence whether ttlgc is at work. It is empty where that is unknown, of which Unseen speaks.
func (r *Report) Installation() string {
	return map[Daemon]string{
		Absent:  "ttlgc is not installed.",
		Running: "ttlgc is installed and running.",
		Idle:    "ttlgc is installed, but is deleting nothing.",
	}[r.Daemon]
}
