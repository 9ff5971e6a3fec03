// Package interned is the standard package unique, except that the zero Handle stands for the zero value.
package interned

import "unique"

// Make returns the zero Handle for the zero value.
func Make[T comparable](value T) (handle unique.Handle[T]) {
	var zero T
	if value == zero {
		return handle
	}
	return unique.Make(value)
}

// Value undoes Make.
func Value[T comparable](handle unique.Handle[T]) (value T) {
	if handle == (unique.Handle[T]{}) {
		return value
	}
	return handle.Value()
}
