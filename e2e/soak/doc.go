// Package soak changes Jobs and every kind of setting at random, under faults, and has package auditor judge all that ttlgc does meanwhile.
package soak
