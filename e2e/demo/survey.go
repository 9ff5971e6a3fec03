package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ttlgc/ttlgc/e2e/browser"
)

// survey shows the report to someone who has installed nothing yet. With the name of a file, it also takes the page's picture.
func (d *demo) survey(ctx context.Context, picture string) error {
	heading("Some teams have used this cluster for a year. Is ttlgc worth installing?")
	if err := d.pileUp(ctx); err != nil {
		return err
	}
	if err := d.kubectl(ctx, "ttl report -A"); err != nil || picture == "" {
		return err
	}
	return d.photograph(ctx, picture)
}

func (d *demo) photograph(ctx context.Context, file string) (err error) {
	report := d.Kubectl(ctx, "ttl", "report", "-A", "-o", "html")
	report.Stderr = os.Stderr
	html, err := report.Output()
	if err != nil {
		return err
	}
	page := filepath.Join(d.Dir, "report.html")
	if err := os.WriteFile(page, html, 0o600); err != nil {
		return err
	}
	b, err := browser.Start(ctx, d.Cluster)
	if err != nil {
		return fmt.Errorf("taking the picture: %w", err)
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	// The picture ends under the first charts.
	window := browser.Medium{Width: 1056, Height: 800}
	if err := errors.Join(b.Show(window), b.Open(page)); err != nil {
		return err
	}
	if err := b.Evaluate(`Math.round(document.querySelector("#backlog").getBoundingClientRect().bottom) + 30`, &window.Height); err != nil {
		return err
	}
	if err := b.Show(window); err != nil {
		return err
	}
	png, err := b.Picture()
	if err != nil {
		return err
	}
	return os.WriteFile(file, png, 0o644)
}
