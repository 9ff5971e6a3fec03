// Package deleting tests what the daemon deletes and how: every kind, dependents, guards, and edits at the last moment.
package deleting
