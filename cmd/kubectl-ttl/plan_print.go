package main

func (c *planCommand) print(result plan) error {
	c.printf("%s would delete:", c.configFile)
	t := newTable(c.out)
	t.row("NAMESPACE", "KIND", "NOW", "WITHIN 1H", "WITHIN 1D", "WITHIN 7D", "LATER", "KEPT")
	total := &planRow{Namespace: "(total)"}
	for _, row := range result.Summary {
		total.Now, total.WithinHour, total.WithinDay = total.Now+row.Now, total.WithinHour+row.WithinHour, total.WithinDay+row.WithinDay
		total.WithinWeek, total.Later, total.Kept = total.WithinWeek+row.WithinWeek, total.Later+row.Later, total.Kept+row.Kept
	}
	for _, row := range append(result.Summary, total) {
		t.row(row.Namespace, row.Resource, row.Now, row.WithinHour, row.WithinDay, row.WithinWeek, row.Later, row.Kept)
	}
	if err := t.Flush(); err != nil || result.Changes == nil {
		return err
	}
	c.printf("")
	if len(result.Changes) == 0 {
		c.printf("Nothing changes against the installed config.")
		return nil
	}
	c.printf("Changes against the installed config:")
	if c.format == "wide" {
		t.row("NAMESPACE", "KIND", "NAME", "CHANGE", "EXPIRES NOW", "WOULD EXPIRE")
		for _, one := range result.Changes {
			t.row(one.Namespace, one.Resource, one.Name, one.Change, one.Before, one.After)
		}
		return t.Flush()
	}
	t.row("NAMESPACE", "KIND", "NEWLY DELETED", "SOONER", "LATER", "NEWLY KEPT")
	counts := map[string]int{}
	for i, one := range result.Changes { // sorted, so each namespace and kind is one run
		counts[one.Change]++
		if rest := result.Changes[i+1:]; len(rest) == 0 || rest[0].Namespace != one.Namespace || rest[0].Resource != one.Resource {
			t.row(one.Namespace, one.Resource, counts[newlyDeleted], counts[sooner], counts[later], counts[newlyKept])
			clear(counts)
		}
	}
	return t.Flush()
}
