package stream

import "sync"

// maxBacklog bounds the bytes that wait for one reader, beyond one record of any size.
const maxBacklog = 1 << 20

// check is a reason for a subscription to look for what it has not been sent.
type check uint8

const (
	// checkSilent covers the threads whose reply has been silent since the last such check.
	// Only this finds a lost last event.
	checkSilent check = 1 << iota
	// checkIdle compares every thread with the journal.
	checkIdle
	// checkAll compares every thread with the store, and resets a feed.
	checkAll
)

type delivery struct {
	*batch
	topic string
}

// inbox holds what the hub has for one subscription. Putting never blocks, so a slow reader holds up nobody.
type inbox struct {
	notify func()

	mu         sync.Mutex
	deliveries []delivery
	size       int
	checks     check
	overflowed bool
	// watchful says that some thread has a run, a queue, or a repair to retry.
	watchful bool
	notified bool
}

func (in *inbox) put(d delivery) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.size > maxBacklog {
		// The journal has it all. The reader catches up from there, if it ever reads again.
		in.deliveries, in.checks, in.overflowed = nil, in.checks|checkAll, true
	} else {
		in.deliveries, in.size = append(in.deliveries, d), in.size+d.size
	}
	in.wake()
}

func (in *inbox) ask(c check) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if c != checkSilent || in.watchful {
		in.checks |= c
		in.wake()
	}
}

// ring wakes the reader for events that did not come through the hub.
func (in *inbox) ring() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.wake()
}

// redirect replaces notify, and calls the new one if the old has not been heeded.
func (in *inbox) redirect(notify func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.notify = notify
	if in.notified {
		notify()
	}
}

func (in *inbox) wake() {
	if !in.notified {
		in.notified = true
		in.notify()
	}
}

// take empties the inbox, which goes on in spare.
func (in *inbox) take(spare []delivery) (deliveries []delivery, checks check, overflowed bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	deliveries, checks, overflowed = in.deliveries, in.checks, in.overflowed
	in.deliveries, in.size, in.checks, in.overflowed, in.notified = spare, 0, 0, false, false
	return deliveries, checks, overflowed
}

func (in *inbox) setWatchful(watchful bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.watchful = watchful
}
