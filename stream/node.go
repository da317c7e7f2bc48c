// Package stream runs replies and carries them to readers.
//
// A [Node] records each send in the thread store, calls the [Agent], commits what it writes to the
// [Journal], and only then hands it to each [Subscription]. The store is the record of what has happened;
// the journal holds running replies, and tells readers the rest in order.
package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/spool-chat/spool/threads"
)

// finalGrace is how long interrupted replies have to be stored, once a shutdown's own time is up.
const finalGrace = 5 * time.Second

// Node is one process's share of the work. It is safe for concurrent use.
type Node struct {
	options Options
	id      string
	topic   string
	store   *threads.Store
	journal Journal
	codec   threads.Codec
	log     *slog.Logger

	// life ends when the node has shut down.
	life  context.Context
	close context.CancelFunc
	tasks taskGroup

	committer committer
	hub       hub
	admission admission
	peers     peers
	untold    untold

	mu   sync.Mutex
	runs map[threads.Life]*run
	// open also has the runs that are ending while their thread's next one has begun.
	open map[*run]struct{}

	suspectUntil atomic.Int64
	reports      rate.Sometimes
}

// New starts a node. On a journal of its own, it first settles the replies that its last life left running.
func New(ctx context.Context, options Options) (*Node, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	n := &Node{
		options: options, id: strings.ToLower(rand.Text()[:16]), store: options.Store, journal: options.Journal,
		codec: options.Store.Options().Codec, log: options.Logger,
		runs: map[threads.Life]*run{}, open: map[*run]struct{}{}, reports: rate.Sometimes{Interval: time.Second},
	}
	n.topic = nodeTopic(n.id)
	n.life, n.close = context.WithCancel(context.WithoutCancel(ctx))
	n.committer.node, n.committer.began, n.committer.wake = n, time.Now(), make(chan struct{}, 1)
	n.admission.limits, n.admission.accounts = options.Limits, map[accountKey]*account{}
	n.hub.node, n.hub.topics = n, map[string][]*Subscription{}
	n.peers.seen = map[string]*peer{}
	n.tasks.Go(func() { n.committer.loop(n.life) })
	if err := n.join(ctx); err != nil {
		n.close()
		n.tasks.Wait()
		return nil, err
	}
	n.startUpkeep()
	n.explainNaming()
	return n, nil
}

func (n *Node) join(ctx context.Context) error {
	if shared, ok := n.journal.(SharedJournal); ok {
		n.hub.shared = shared
		shared.Listen(&n.hub)
		if err := shared.Watch(ctx, n.topic); err != nil {
			return fmt.Errorf("journal: %w", err)
		}
	}
	if err := n.beat(ctx); err != nil {
		return fmt.Errorf("journal: %w", err)
	}
	return n.reap(ctx)
}

// Store returns the node's store, for reading. Changes go through the node, which tells readers of them.
func (n *Node) Store() *threads.Store { return n.store }

// Observer returns the node's observer, so that the layers above can tell it of their failures too.
func (n *Node) Observer() Observer { return n.options.Observer }

// Agents returns the agents' names, the default first.
func (n *Node) Agents() []string {
	names := make([]string, len(n.options.Agents))
	for i, spec := range n.options.Agents {
		names[i] = spec.Name
	}
	return names
}

func (n *Node) agent(name string) (*AgentSpec, error) {
	if name == "" {
		return &n.options.Agents[0], nil
	}
	if spec := n.options.find(name); spec != nil {
		return spec, nil
	}
	return nil, threads.Errorf(threads.Invalid, "unknown_agent", "No agent available")
}

// Ready returns nil if the node takes new sends.
func (n *Node) Ready() error {
	if n.admission.isDraining() {
		return errDraining
	}
	if !n.peers.inTouch(n.options.Lease) {
		return errJournalAway
	}
	return nil
}

// Running returns the number of replies that the node is producing.
func (n *Node) Running() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.open)
}

// Shutdown refuses new sends, and lets running replies finish until ctx ends. It then interrupts the rest,
// keeping their content, and leaves what is queued to other nodes or to its next start.
// The caller closes the journal and the store afterwards.
func (n *Node) Shutdown(ctx context.Context) error {
	n.admission.drain()
	n.admission.entering.Wait()
	if !n.awaitRuns(ctx) {
		for _, r := range n.openRuns() {
			r.endSoon(interrupted)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalGrace)
	defer cancel()
	var err error
	if !n.awaitRuns(ctx) {
		err = errors.New("some replies could not be stored; they stay in the journal for another node, or the next start")
	}
	n.close()
	n.tasks.Wait()
	_, beatErr := n.journal.Beat(ctx, n.id, Gone)
	return errors.Join(err, beatErr)
}

func (n *Node) awaitRuns(ctx context.Context) bool {
	for _, r := range n.openRuns() {
		select {
		case <-r.done:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (n *Node) openRuns() []*run {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Keys(n.open))
}

func (n *Node) register(r *run) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if earlier := n.runs[r.life]; earlier != nil {
		earlier.pen.abandon() // the store has ended it, though it may not have heard
	}
	n.runs[r.life], n.open[r] = r, struct{}{}
}

func (n *Node) unregister(r *run) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.open, r)
	if n.runs[r.life] == r {
		delete(n.runs, r.life)
	}
}

func (n *Node) runOf(life threads.Life) *run {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.runs[life]
}

// isRunning reports whether this node has, or may be just about to have, t's run in hand.
func (n *Node) isRunning(t *threads.Thread) bool {
	if t.Node != n.id {
		return false
	}
	r := n.runOf(t.Life())
	return r != nil && r.info.RunID == t.Run.RunID || time.Since(t.Run.StartedAt) < n.options.Lease
}

var errJournalAway = threads.Errorf(threads.Unavailable, "unavailable", "The journal cannot be reached; try again")

// unavailable reports a journal's error, and returns the one for the caller.
func (n *Node) unavailable(err error) error {
	if threads.KindOf(err) != 0 || errors.Is(err, context.Canceled) {
		return err
	}
	n.report("journal", err)
	return errJournalAway
}

// report counts a component's failure and logs it, though not so often that an outage floods the log.
func (n *Node) report(component string, err error) {
	if n.life.Err() == nil {
		n.options.Observer.Failed(component)
		n.reports.Do(func() { n.log.Error("the "+component+" failed", "error", err) })
	}
}

// taskGroup is a [sync.WaitGroup] that may be added to at any time; after Wait, it runs nothing.
type taskGroup struct {
	mu      sync.Mutex
	running sync.WaitGroup
	waiting bool
}

func (g *taskGroup) Go(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.waiting {
		g.running.Go(f)
	}
}

func (g *taskGroup) Wait() {
	g.mu.Lock()
	g.waiting = true
	g.mu.Unlock()
	g.running.Wait()
}
