// Package plugin tests the commands of kubectl ttl.
package plugin
