// Package faults tests the daemon under faults: of the API server, of a proxy, of the clock, of a replica, and of one namespace.
package faults
