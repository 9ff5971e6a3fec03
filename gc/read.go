package gc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/policy"
	"github.com/ttlgc/ttlgc/informers"
)

// reading is an object, its Namespace, and the policies and scheduler that apply to it, as the API server has them now.
type reading struct {
	record    *policy.Record // nil if the object is gone
	namespace *policy.Namespace
	serverNow time.Time // zero if the reply had no Date header
	doubt     error     // why a policy or the scheduler could not be read, which keeps only what would take a default
}

// now is the earlier of two clocks, so that neither alone can make anything early.
func (r reading) now(local time.Time) time.Time {
	if !r.serverNow.IsZero() && r.serverNow.Before(local) {
		return r.serverNow
	}
	return local
}

// readForDelete is readFresh, and also has the settings read afresh.
func (c *Collector) readForDelete(ctx context.Context, claim *tracker.Claim) (reading, error) {
	c.startSettingsRead(ctx)
	fresh, err := c.readFresh(ctx, claim)
	if err != nil {
		return fresh, err
	}
	return fresh, c.checkMayDelete(ctx, fresh)
}

// checkMayDelete fails unless the reading has the server's time, and the stop button was seen just now.
func (c *Collector) checkMayDelete(ctx context.Context, fresh reading) error {
	if fresh.record != nil && fresh.serverNow.IsZero() {
		return errors.New("the API server's reply has no Date header to check the clock against")
	}
	if _, err := c.startSettingsRead(ctx)(); err != nil {
		return fmt.Errorf("reading the stop button: %w", err)
	}
	return nil
}

// readFresh reads all of them side by side.
func (c *Collector) readFresh(ctx context.Context, claim *tracker.Claim) (reading, error) {
	c.startNamespaceRead(ctx, claim.Record.Namespace())
	c.startTeamRead(ctx, claim)
	obj, serverNow, err := c.client.Get(ctx, claim.API, claim.Record.Namespace(), claim.Record.Name)
	if err != nil {
		return reading{}, ignoreGone(err)
	}
	readTeam := c.startTeamRead(ctx, claim) // both anew, if the object took long
	namespace, err := c.startNamespaceRead(ctx, claim.Record.Namespace())()
	if err != nil {
		return reading{}, fmt.Errorf("reading its Namespace: %w", err)
	}
	settings, doubt := readTeam()
	return reading{record: claim.Slim(obj, settings), namespace: namespace.With(settings), serverNow: serverNow, doubt: doubt}, nil
}

func (c *Collector) startNamespaceRead(ctx context.Context, name string) func() (*policy.Namespace, error) {
	return c.namespaceReads.start(name, func() (*policy.Namespace, error) {
		if name == "" {
			return nil, nil
		}
		obj, _, err := c.client.Get(ctx, informers.Namespaces(), "", name)
		if err != nil {
			return nil, err
		}
		return policy.SlimNamespace(obj), nil
	})
}

func (c *Collector) startSettingsRead(ctx context.Context) func() (struct{}, error) {
	return c.settingsReads.start(struct{}{}, func() (none struct{}, err error) {
		if c.options.Settings != nil {
			err = c.options.Settings.Refresh(ctx)
		}
		return none, err
	})
}

// membersToCheck bounds the reads that one group costs in a second.
const membersToCheck = 10

// newerMembersExist reads the members that keepLast or keepAtMost keeps in the claimed object's place,
// since a watch that has gone silent would not show their removal. It corrects the tracker.
func (c *Collector) newerMembersExist(ctx context.Context, claim *tracker.Claim) (bool, error) {
	members := claim.SparedMembers(membersToCheck)
	reads := make([]func() (*policy.Record, error), len(members))
	for i, member := range members {
		reads[i] = c.memberReads.start(member, func() (*policy.Record, error) {
			obj, _, err := c.client.Get(ctx, claim.API, member.Namespace(), member.Name)
			if err != nil {
				return nil, ignoreGone(err)
			}
			return claim.Slim(obj, claim.Settings()), nil
		})
	}
	unchanged := true
	for i, member := range members {
		fresh, err := reads[i]()
		if err != nil {
			return false, err
		}
		if fresh == nil || fresh.ResourceVersion != member.ResourceVersion {
			claim.CorrectMember(member, fresh)
			unchanged = false
		}
	}
	return unchanged, nil
}
