package stream

import (
	"context"
	"slices"
	"sync"

	"github.com/spool-chat/spool/threads"
)

// hub routes records to this node's subscriptions. It promises neither order nor delivery:
// each subscription keeps its own place, and repairs it from the journal.
type hub struct {
	node *Node
	// shared is nil on a single node.
	shared SharedJournal

	mu     sync.RWMutex
	topics map[string][]*Subscription
}

// join makes what this node commits to a topic reach s.
func (h *hub) join(topic string, s *Subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.topics[topic] = append(h.topics[topic], s)
}

func (h *hub) leave(topic string, s *Subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.topics[topic] = slices.DeleteFunc(h.topics[topic], func(other *Subscription) bool { return other == s })
	if len(h.topics[topic]) == 0 {
		delete(h.topics, topic)
	}
}

// watch makes what other nodes commit to a topic reach this one.
func (h *hub) watch(ctx context.Context, topic string) error {
	if h.shared == nil {
		return nil
	}
	if err := h.shared.Watch(ctx, topic); err != nil {
		return h.node.unavailable(err)
	}
	return nil
}

func (h *hub) unwatch(topic string) {
	if h.shared != nil {
		h.shared.Unwatch(topic)
	}
}

// publish decodes a record once, if anyone here follows it, and gives it to each who does.
func (h *hub) publish(topics []string, log string, record Record) {
	if slices.Contains(topics, h.node.topic) {
		h.node.recall(lifeOf(log))
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	var b *batch
	for _, topic := range topics {
		for _, s := range h.topics[topic] {
			if b == nil {
				b = h.decode(log, record)
			}
			s.inbox.put(delivery{b, topic})
		}
	}
}

// decode returns a batch with no entries for a record that must be fetched from the journal.
func (h *hub) decode(log string, record Record) *batch {
	if record.Payload != nil {
		b, err := decodeRecord(h.node.codec, log, record)
		if err == nil {
			return b
		}
		h.node.report("journal", err)
	}
	return hint(lifeOf(log))
}

// Published implements [Listener].
func (h *hub) Published(topic, log string, record Record) { h.publish([]string{topic}, log, record) }

// Missed implements [Listener].
func (h *hub) Missed() {
	h.node.suspect() // the store may be on the same server, and have lost the end of a run
	h.each(func(s *Subscription) { s.inbox.ask(checkAll) })
}

// nudge has the followers of a thread look for news.
func (h *hub) nudge(ref threads.Ref) {
	topic := threadTopic(ref)
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, s := range h.topics[topic] {
		s.inbox.put(delivery{hint(threads.Life{Ref: ref}), topic})
	}
}

// patrol has silent replies checked. Idle threads take turns, so that their readers do not all go to the journal at once.
func (h *hub) patrol(round int) {
	h.each(func(s *Subscription) {
		s.inbox.ask(checkSilent)
		if h.shared != nil && s.round == round {
			s.inbox.ask(checkIdle)
		}
	})
}

func (h *hub) each(f func(*Subscription)) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, followers := range h.topics {
		for _, s := range followers {
			f(s)
		}
	}
}
