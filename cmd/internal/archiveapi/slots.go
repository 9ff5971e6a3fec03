package archiveapi

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// These bound the server's memory, and keep one user from shutting out the others.
const (
	requestsAtOnce  = 8
	requestsPerUser = 4
	mostWaiting     = 100
	longestWait     = 5 * time.Second
)

// slots admits requests for records.
type slots struct {
	running *semaphore.Weighted

	mu     sync.Mutex
	byUser map[string]int // It counts the requests that run or wait.
	total  int
}

func newSlots() *slots {
	return &slots{running: semaphore.NewWeighted(requestsAtOnce), byUser: map[string]int{}}
}

// take fails with the status 429, which clients retry.
func (s *slots) take(ctx context.Context, user string) (release func(), _ error) {
	busy := apierrors.NewTooManyRequests("the archive is busy", 1)
	if !s.enter(user) {
		return nil, busy
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	if s.running.Acquire(ctx, 1) != nil {
		s.leave(user)
		return nil, busy
	}
	return func() {
		s.running.Release(1)
		s.leave(user)
	}, nil
}

func (s *slots) enter(user string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byUser[user] >= requestsPerUser || s.total >= requestsAtOnce+mostWaiting {
		return false
	}
	s.byUser[user]++
	s.total++
	return true
}

func (s *slots) leave(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total--
	if s.byUser[user]--; s.byUser[user] == 0 {
		delete(s.byUser, user)
	}
}
