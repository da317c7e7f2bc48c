package stream

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	commitTimeout = 3 * time.Second
	// retryPause is the wait after the journal or the store has failed.
	retryPause = 100 * time.Millisecond
)

var errClosed = errors.New("the node has shut down")

// committer is the node's one writer to the journal. It gathers what all runs have pending into one
// commit, and only then hands it to readers: so nothing is shown that has not been saved.
type committer struct {
	node  *Node
	began time.Time
	wake  chan struct{}

	mu       sync.Mutex
	requests []*commitRequest
	urgent   []*run
	lanes    [laneCount]lane
	runs     int
	spacing  time.Duration

	// Used by the committer's goroutine alone.
	writes  []Write
	writers []*run
	updates []Update
}

type commitRequest struct {
	write Write
	done  chan Result
}

// signal wakes the reader of a channel with room for one, and never blocks.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (c *committer) signal() { signal(c.wake) }

// commit makes one write at once, along with whatever else is urgent.
func (c *committer) commit(ctx context.Context, w Write) Result {
	request := &commitRequest{w, make(chan Result, 1)}
	c.mu.Lock()
	c.requests = append(c.requests, request)
	c.mu.Unlock()
	c.signal()
	select {
	case result := <-request.done:
		return result
	case <-ctx.Done():
		return Result{Err: ctx.Err()}
	case <-c.node.life.Done():
		return Result{Err: errClosed}
	}
}

// schedule asks for a run's pending content to be committed: at once if urgent, else in its lane's next round.
func (c *committer) schedule(r *run, urgent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if urgent {
		c.urgent = append(c.urgent, r)
		c.signal()
		return
	}
	c.rouse(r.lane)
	r.lane.pending = append(r.lane.pending, r)
}

// rouse precedes the adding of work to a lane, for which the loop may have no timer.
func (c *committer) rouse(l *lane) {
	if !l.hasWork() && l.patience.IsZero() {
		c.signal()
	}
}

func (c *committer) loop(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var runs []*run
	var resume time.Time // of rounds, after a failure
	for {
		select {
		case <-c.wake:
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		requests, next := c.requests, resume
		runs = append(runs[:0], c.urgent...)
		c.requests, c.urgent = nil, nil
		if now := time.Now(); !now.Before(resume) {
			runs, next = c.collect(now, runs)
		}
		c.mu.Unlock()
		if !next.IsZero() {
			timer.Reset(time.Until(next))
		}
		if !c.flush(ctx, requests, runs) {
			resume = time.Now().Add(retryPause)
		}
		clear(runs)
	}
}

// flush makes one commit, and reports whether the journal took it.
func (c *committer) flush(ctx context.Context, requests []*commitRequest, runs []*run) (ok bool) {
	writes, writers := c.writes[:0], c.writers[:0]
	for _, request := range requests {
		writes = append(writes, request.write)
	}
	for _, r := range runs {
		if w, ok := r.pen.nextWrite(&c.updates); ok {
			writes, writers = append(writes, w), append(writers, r)
		}
	}
	if len(writes) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	began := time.Now()
	results := c.node.journal.Commit(ctx, writes)
	cancel()
	c.node.options.Observer.Committed(time.Since(began))

	var failure error
	for i, result := range results {
		if w := &writes[i]; result.Applied && w.Payload != nil {
			c.node.hub.publish(w.Topics, w.Log, Record{result.Head.Position, w.Payload})
		} else if result.Err != nil {
			failure = result.Err
		}
		if i < len(requests) {
			requests[i].done <- result
		} else {
			writers[i-len(requests)].pen.written(result)
		}
	}
	if failure != nil {
		c.node.report("journal", failure)
	}
	clear(writes)
	clear(writers)
	c.writes, c.writers = writes, writers
	return failure == nil
}
