package source

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/ttlgc/ttlgc/gc/config"
)

const filePollInterval = 500 * time.Millisecond

func (c *Config) loadFile() (err error) {
	if c.lastText, err = config.ReadFile(c.options.File); err != nil {
		return fmt.Errorf("cannot read the config: %w", err)
	}
	if c.inForce, err = config.Load(c.lastText); err != nil {
		return fmt.Errorf("invalid config in %s:\n%w", c.options.File, err)
	}
	c.goodText = c.lastText
	return nil
}

// followFile polls, which also sees the symlink swap of a mounted ConfigMap. It wants the same
// text twice in a row, since half a file can be a valid config whose last rule lacks its selector.
func (c *Config) followFile(ctx context.Context) {
	previous := c.lastText
	for ticks := time.Tick(filePollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		text, err := config.ReadFile(c.options.File)
		if bytes.Equal(text, previous) {
			c.reload(text, err)
		}
		previous = text
	}
}
