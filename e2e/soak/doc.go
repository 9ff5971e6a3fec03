// Package soak tests that no deletion is wrong while Jobs change at random under faults. It judges each from etcd's own log of changes.
package soak
