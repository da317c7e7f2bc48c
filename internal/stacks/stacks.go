// Package stacks keeps the stacks of long-lived goroutines small.
package stacks

// Borrow calls f on a goroutine of its own, so that the caller does not keep the deep stack that f needs.
func Borrow(f func() error) error {
	done := make(chan error)
	go func() { done <- f() }()
	return <-done
}
