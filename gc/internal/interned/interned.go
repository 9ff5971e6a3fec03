package interned

import "unique"

// Make and valueOf let the zero Handle stand for the zero value.
func Make[T comparable](value T) (handle unique.Handle[T]) {
	var zero T
	if value == zero {
		return handle
	}
	return unique.Make(value)
}

func Value[T comparable](handle unique.Handle[T]) (value T) {
	if handle == (unique.Handle[T]{}) {
		return value
	}
	return handle.Value()
}
