package stream

import (
	"context"
	"slices"
	"time"

	"github.com/spool-chat/spool/auth"
	"github.com/spool-chat/spool/threads"
)

// Exchange follows one send: its place in the queue, its message, and its reply from start to finish.
// It never gives a snapshot; after a gap it gives just the content that was missed.
// Its calls must not overlap.
type Exchange struct {
	threads.Exchange
	sub *Subscription

	started, finished bool
	// sent has how much of each part's growing field has been given, and held how much of it the subscription
	// has come to. That is less only after a journal has lost writes, which may then come again.
	sent, held []int
	// unresolved is the thread, as last seen without this run, while the store cannot say how it ended.
	unresolved *threads.Thread
}

// Chat sends, and follows the exchange. For a replayed key, it follows the first exchange from its start.
func (n *Node) Chat(ctx context.Context, p auth.Principal, send Send) (*Exchange, error) {
	x := n.newExchange(p)
	accepted, err := x.sub.send(ctx, send, false)
	if err != nil {
		x.Close()
		return nil, err
	}
	x.Exchange = accepted.Exchange
	return x, nil
}

// Rejoin follows a run of the thread that p knows as id, from its start.
func (n *Node) Rejoin(ctx context.Context, p auth.Principal, id string, run threads.Exchange) (*Exchange, error) {
	x := n.newExchange(p)
	x.Exchange = run
	if err := x.sub.Follow(ctx, id, ""); err != nil {
		x.Close()
		return nil, err
	}
	return x, nil
}

func (n *Node) newExchange(p auth.Principal) *Exchange {
	x := &Exchange{sub: n.Subscribe(p)}
	x.sub.bare = true
	return x
}

// Ready signals when there may be something to take.
func (x *Exchange) Ready() <-chan struct{} { return x.sub.Ready() }

// OnReady is as [Subscription.OnReady].
func (x *Exchange) OnReady(notify func()) { x.sub.OnReady(notify) }

// Finished reports whether the last event, which is always [EventRunFinished], has been taken.
func (x *Exchange) Finished() bool { return x.finished }

// Close stops following. The reply goes on.
func (x *Exchange) Close() { x.sub.Close() }

// Take is as [Subscription.Take].
func (x *Exchange) Take(ctx context.Context, spent []Event) []Event {
	taken := x.sub.Take(ctx, spent)
	events := taken // what is given is built behind what was taken, and then moved down
	if x.unresolved != nil {
		events = x.resolve(ctx, events, x.unresolved)
	}
	for i := range taken {
		if !x.finished && x.unresolved == nil {
			events = x.filter(ctx, events, &taken[i])
		}
	}
	return slices.Delete(events, 0, len(taken))
}

func (x *Exchange) filter(ctx context.Context, events []Event, e *Event) []Event {
	switch e.Type {
	case EventUpdate:
		if x.started {
			return x.pass(events, *e)
		}
	case EventMessage:
		if e.Turn.RunID == x.RunID {
			return append(events, *e)
		}
	case EventRunStarted:
		if e.Run.RunID == x.RunID {
			return x.start(events, e, e.Run)
		}
	case EventRunFinished:
		if e.Turn.RunID == x.RunID {
			x.finished = true
			return append(events, *e)
		}
	case EventQueue:
		if (&threads.Thread{Queue: e.Queue}).IsQueued(x.RunID) {
			return append(events, *e)
		} else if !x.started {
			return x.cancel(events, e)
		}
	case EventThreadDeleted:
		return x.cancel(events, e)
	case EventSnapshot:
		return x.recover(ctx, events, e)
	}
	return events
}

// pass gives what an update holds beyond what has been sent.
func (x *Exchange) pass(events []Event, e Event) []Event {
	index, size := e.Update.Index, len(*growing(&e.Update.Part))
	begins := index == len(x.held)
	if begins {
		x.held = append(x.held, 0)
	}
	if index == len(x.sent) {
		x.sent = append(x.sent, 0)
	} else if repeated := x.sent[index] - x.held[index]; repeated > 0 || begins {
		if size <= repeated {
			x.held[index] += size
			return events
		}
		rest := *e.Update
		*growing(&rest.Part) = (*growing(&rest.Part))[repeated:]
		e.Update = &rest
	}
	x.held[index] += size
	x.sent[index] = x.held[index]
	return append(events, e)
}

func (x *Exchange) start(events []Event, in *Event, run *threads.Run) []Event {
	if x.started {
		return events
	}
	x.started = true
	return append(events, Event{Type: EventRunStarted, ID: EventID{in.ID.incarnation, Position{Rev: run.Rev}}, ThreadID: in.ThreadID, Run: run})
}

// cancel ends an exchange that will have no reply in history: it was withdrawn, or its thread erased.
func (x *Exchange) cancel(events []Event, in *Event) []Event {
	run := &threads.Run{Exchange: x.Exchange, Rev: in.ID.Rev}
	x.finished = true
	return append(events, Event{Type: EventRunFinished, ID: in.ID, ThreadID: in.ThreadID, Turn: replyOf(run, nil, threads.Cancelled)})
}

func (x *Exchange) recover(ctx context.Context, events []Event, e *Event) []Event {
	t, reply := e.Snapshot.Thread, e.Snapshot.Reply
	switch {
	case t.IsQueued(x.RunID):
		return append(events, Event{Type: EventQueue, ID: e.ID, ThreadID: e.ThreadID, Queue: t.Queue})
	case reply != nil && reply.RunID == x.RunID:
		return x.catchUp(x.start(events, e, t.Run), e, reply.Parts)
	}
	return x.resolve(ctx, events, t)
}

// resolve ends an exchange that is neither queued nor running in t.
func (x *Exchange) resolve(ctx context.Context, events []Event, t *threads.Thread) []Event {
	at := &Event{ID: EventID{t.Incarnation, Position{t.Rev, unknown}}, ThreadID: t.ID}
	reply, err := x.sub.node.store.Find(ctx, x.sub.caller, t, x.ReplyID)
	if err != nil && threads.KindOf(err) == 0 {
		x.unresolved = t
		time.AfterFunc(time.Second, x.sub.inbox.ring)
		return events
	}
	x.unresolved = nil
	if reply == nil {
		return x.cancel(events, at)
	}
	at.ID.Position = Position{reply.RunRev, unknown}
	events = x.catchUp(x.start(events, at, runOf(reply)), at, reply.Parts)
	at.Type, at.ID.Position, at.Turn = EventRunFinished, Position{Rev: reply.Rev}, reply
	x.finished = true
	return append(events, *at)
}

// catchUp gives what parts hold beyond what has been sent. Only its last event can be resumed from.
func (x *Exchange) catchUp(events []Event, at *Event, parts []threads.Part) []Event {
	first := len(events)
	x.held = x.held[:0]
	for index, part := range parts {
		id := EventID{at.ID.incarnation, Position{at.ID.Rev, unknown - 1 - int64(index)}}
		events = x.pass(events, Event{Type: EventUpdate, ID: id, ThreadID: at.ThreadID, Update: &Update{index, part}})
	}
	if len(events) > first {
		events[len(events)-1].ID = at.ID
	}
	return events
}
