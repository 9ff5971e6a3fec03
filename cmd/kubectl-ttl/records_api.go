package main

import (
	"context"
	"errors"

	"github.com/ttlgc/ttlgc/gc/policy"
)

func (s *invocation) recordsThroughCluster(context.Context) (recordSource, *policy.Config, error) {
	return nil, nil, errors.New("name the store with --archive URL")
}
