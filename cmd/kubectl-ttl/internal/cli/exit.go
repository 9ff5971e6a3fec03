package cli

import "errors"

type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

// ErrQuiet ends the program without a message, where the status says all.
var ErrQuiet = errors.New("the exit status says all")

// WithExitStatus returns an error that ends the program with a status other than 1.
func WithExitStatus(status int, err error) error { return exitError{status, err} }

// ExitStatus returns the status with which an error ends the program.
func ExitStatus(err error) int {
	if exit, found := errors.AsType[exitError](err); found {
		return exit.status
	}
	return 1
}
