package stream

import (
	"context"
	"maps"
	"math/rand/v2"
	"sync"

	"github.com/spool-chat/spool/auth"
	"github.com/spool-chat/spool/threads"
)

// maxIdleCursors bounds the threads whose place a feed remembers between their replies.
const maxIdleCursors = 1024

// Subscription is one reader's view of any number of threads, and of one user's feed. It gives each event
// once and in order, or else a snapshot. Its methods are safe for concurrent use.
type Subscription struct {
	node  *Node
	inbox inbox
	ready chan struct{}
	// round is the patrol in which its idle threads are checked.
	round int

	mu      sync.Mutex
	caller  auth.Principal
	cursors map[threads.Ref]*cursor
	// topics has the topics joined, and whether each is watched on other nodes too.
	topics map[string]bool
	feed   struct {
		topic, owner string
		stale        bool
	}
	// bare leaves the messages out of snapshots.
	bare   bool
	events []Event
	spare  []delivery
	// shifted says that a thread may have become active, or ceased to be.
	shifted bool
	closed  bool
}

// Subscribe returns a subscription for p, as yet to nothing.
func (n *Node) Subscribe(p auth.Principal) *Subscription {
	s := &Subscription{
		node: n, ready: make(chan struct{}, 1), round: rand.N(idleRounds), caller: p,
		cursors: map[threads.Ref]*cursor{}, topics: map[string]bool{},
	}
	s.inbox.notify = func() { signal(s.ready) }
	return s
}

// Ready signals when there may be something to [Subscription.Take].
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

// OnReady has notify called in place of each signal of Ready. It must not block, nor call the subscription.
func (s *Subscription) OnReady(notify func()) { s.inbox.redirect(notify) }

// Follow adds the thread with an id. Its events go on after lastEventID if they can, and otherwise begin with a snapshot.
func (s *Subscription) Follow(ctx context.Context, id, lastEventID string) error {
	return s.following(ctx, id, true, func() (*cursor, error) {
		t, err := s.node.store.Get(ctx, s.caller, id)
		if err != nil {
			return nil, err
		}
		c := newCursor(t)
		if last, ok := parseEventID(lastEventID); ok && last.incarnation == t.Incarnation {
			c.at = last.Position
		}
		return c, s.resume(ctx, c, t)
	})
}

// following joins a thread's topic and then calls open, so that nothing falls between the two.
func (s *Subscription) following(ctx context.Context, id string, watch bool, open func() (*cursor, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.settled()
	ref := threads.KeyFor(s.caller, id).Ref()
	topic := threadTopic(ref)
	_, joined := s.topics[topic]
	if limit := s.node.options.Limits.Subscriptions; !joined && len(s.topics) >= limit {
		return threads.Errorf(threads.TooMany, "too_many_subscriptions", "One connection follows at most %d threads", limit)
	}
	var c *cursor
	err := s.join(ctx, topic, watch)
	if err == nil {
		c, err = open()
	}
	if err == nil {
		s.cursors[ref] = c
	} else if !joined {
		s.leave(topic)
	}
	return err
}

// FollowUser adds the feed of all of a user's threads; for an end user, userID may be "". It begins with
// a reset, and then a snapshot of each thread with a running reply.
func (s *Subscription) FollowUser(ctx context.Context, userID string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.settled()
	owner, err := threads.OwnerFor(s.caller, userID)
	if err != nil {
		return err
	} else if owner == "" {
		return threads.Errorf(threads.Invalid, "user_id_required", "No user_id is provided in the request")
	}
	s.dropFeed()
	s.feed.topic, s.feed.owner = userTopic(threads.KeyFor(s.caller, ""), owner), owner
	if err = s.join(ctx, s.feed.topic, true); err == nil {
		err = s.resetFeed(ctx)
	}
	if err != nil {
		s.dropFeed()
	}
	return err
}

func (s *Subscription) resetFeed(ctx context.Context) error {
	var busy []*threads.Thread
	for t, err := range s.node.store.Busy(ctx, s.caller, s.feed.owner) {
		if err != nil {
			return err
		}
		busy = append(busy, t)
	}
	s.forget(func(c *cursor) bool { return !c.active() })
	s.events = append(s.events, Event{Type: EventReset})
	for _, t := range busy {
		if c := s.cursors[t.Ref()]; t.Run != nil && (c == nil || !s.follows(c)) {
			s.cursors[t.Ref()] = newCursor(t)
			s.check(ctx, s.cursors[t.Ref()])
		}
	}
	return nil
}

// Unfollow undoes Follow.
func (s *Subscription) Unfollow(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ref := threads.KeyFor(s.caller, id).Ref()
	s.leave(threadTopic(ref))
	if c := s.cursors[ref]; c != nil && (s.feed.topic == "" || c.owner != s.feed.owner) {
		delete(s.cursors, ref)
	}
}

// UnfollowUser undoes FollowUser.
func (s *Subscription) UnfollowUser() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropFeed()
}

func (s *Subscription) dropFeed() {
	s.leave(s.feed.topic)
	s.feed.topic, s.feed.owner, s.feed.stale = "", "", false
	s.forget(func(*cursor) bool { return true })
}

// follows reports whether a thread is followed in its own right, and not just through the feed.
func (s *Subscription) follows(c *cursor) bool {
	_, joined := s.topics[threadTopic(c.life.Ref)]
	return joined
}

// forget drops those of the feed's cursors that drop picks.
func (s *Subscription) forget(drop func(*cursor) bool) {
	maps.DeleteFunc(s.cursors, func(_ threads.Ref, c *cursor) bool { return !s.follows(c) && drop(c) })
}

func (s *Subscription) join(ctx context.Context, topic string, watch bool) error {
	if s.closed {
		return errClosed
	}
	watched, joined := s.topics[topic]
	if !joined {
		s.node.hub.join(topic, s)
		s.topics[topic] = false
	}
	if watch && !watched {
		if err := s.node.hub.watch(ctx, topic); err != nil {
			return err
		}
		s.topics[topic] = true
	}
	return nil
}

func (s *Subscription) leave(topic string) {
	if s.topics[topic] {
		s.node.hub.unwatch(topic)
	}
	s.node.hub.leave(topic, s)
	delete(s.topics, topic)
}

// Renew changes the caller's credentials, for the same user.
func (s *Subscription) Renew(p auth.Principal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.caller = p
	for _, c := range s.cursors {
		if c.run != nil && !c.hidden {
			s.enterRun(c, c.run)
		}
	}
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for topic := range s.topics {
		s.leave(topic)
	}
	clear(s.cursors)
}

// Take returns the events that are ready, if any, in the memory of spent, which may be nil.
// It waits only to fill a gap from the journal or the store; if they fail, it tries again later.
func (s *Subscription) Take(ctx context.Context, spent []Event) []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(spent[:0], s.events...) // so that the subscription keeps no buffer of its own
	deliveries, checks, overflowed := s.inbox.take(s.spare)
	if overflowed {
		s.node.options.Observer.ReaderLagged()
	}
	for _, d := range deliveries {
		s.receive(ctx, d)
	}
	clear(deliveries)
	s.spare = deliveries[:0]
	if checks != 0 {
		s.runChecks(ctx, checks)
	}
	if s.shifted {
		s.review()
	}
	events := s.events
	s.events = nil
	return events
}

// review tidies up after a change in which threads are active.
func (s *Subscription) review() {
	if len(s.cursors) > len(s.topics)+maxIdleCursors {
		s.forget(func(c *cursor) bool { return !c.active() })
	}
	watchful := s.feed.stale
	for _, c := range s.cursors {
		watchful = watchful || c.active()
	}
	s.inbox.setWatchful(watchful)
	s.shifted = false
}

// settled follows a call that may have added events or cursors.
func (s *Subscription) settled() {
	s.review()
	if len(s.events) > 0 {
		s.inbox.ring()
	}
}
