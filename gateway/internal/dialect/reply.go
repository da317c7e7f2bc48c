package dialect

import (
	"errors"
	"slices"

	"github.com/spool-chat/spool/gateway/internal/edge"
	"github.com/spool-chat/spool/stream"
	"github.com/spool-chat/spool/threads"
)

// What a client is told of a tool call that will never have a result of its own.
const (
	NoResult     = "The tool call was interrupted, and has no result."
	BadArguments = "The tool call's arguments are not valid JSON."
)

// ErrNothingNew is the outcome of a request that holds nothing which the thread lacks.
var ErrNothingNew = threads.Errorf(threads.Conflict, "nothing_new",
	"The request holds no new message and no answer that the thread is waiting for; reload the thread")

// Reply is an assistant's message to stream: the stored turns that it begins with, and then one run.
// The caller closes its exchange, or gives it to [edge.Call.Stream].
type Reply struct {
	*stream.Exchange
	Prelude
}

// Prelude is what comes before a run in its message.
type Prelude struct {
	// MessageID is the id of the message's first turn, and TurnID that of the run's.
	MessageID, TurnID string
	// Earlier are the message's replies so far, each followed by its answers. The client holds the first Held of them.
	Earlier []*threads.Turn
	Held    int
	// Lapsed says that the run is over, and whatever it asked for can no longer be answered.
	Lapsed bool
}

// Converse takes what is new in a request, and returns its reply. The handler has called Hold.
func Converse(c *edge.Call, r *Request) (*Reply, error) {
	reply, err := converse(c, r)
	if refusal, ok := errors.AsType[*threads.Error](err); ok && (refusal.Code == "message_exists" || refusal.Code == "not_pending") {
		// Another request may have brought the same, between this one's reading and its writing.
		return converse(c, r)
	}
	return reply, err
}

func converse(c *edge.Call, r *Request) (*Reply, error) {
	v, err := Look(c, r.ThreadID)
	if err != nil {
		return nil, err
	}
	p := planner{View: v, request: r}
	if p.send, err = r.send(c, v.Thread); err != nil {
		return nil, err
	}
	if err := p.plan(); err != nil {
		return nil, err
	}
	if p.repeats.RunID != "" {
		// The first request may be newer than the view.
		if v.Thread, err = v.store.Get(v.ctx, c.Caller, r.ThreadID); err != nil {
			return nil, err
		}
		return v.follow(p.repeats, true)
	}
	exchange, err := c.Node.Chat(v.ctx, c.Caller, c.Send(p.send))
	if err != nil {
		return nil, err
	}
	return &Reply{exchange, preludeOf(exchange.Exchange, p.continued, len(p.continued))}, nil
}

func preludeOf(run threads.Exchange, earlier []*threads.Turn, held int) Prelude {
	p := Prelude{MessageID: run.ReplyID, TurnID: run.ReplyID, Earlier: earlier, Held: held}
	if len(earlier) > 0 {
		p.MessageID = earlier[0].ID
	}
	return p
}

// Running returns the reply that is running, from the start of its message, or nil if the caller can see none.
func (v *View) Running() (*Reply, error) {
	t := v.Thread
	if t == nil || t.Run == nil || !v.store.CanRead(v.call.Caller, t.Key, t.Run.ReplyID, t.Run.Readers) {
		return nil, nil
	}
	return v.follow(t.Run.Exchange, false)
}

// follow returns the message that an exchange is part of, to its very end: one that stopped at a pause which has
// since been answered would have the client run its tools again. asked says that the client began the exchange.
func (v *View) follow(x threads.Exchange, asked bool) (*Reply, error) {
	t, storedID := v.Thread, x.ReplyID
	if t.Run != nil && t.Run.Exchange == x {
		storedID = t.Run.Continues
	}
	var turns []*threads.Turn
	if storedID != "" {
		stored, err := v.find(storedID)
		if stored != nil {
			turns, err = v.fold(stored)
		}
		if err != nil {
			return nil, err
		}
	}
	held := 0
	if asked {
		held = 1 + slices.IndexFunc(turns, func(turn *threads.Turn) bool { return turn.Role == threads.Tool && turn.RunID == x.RunID })
	}
	lapsed := false
	if at := lastReply(turns); at >= 0 && t.Run != nil && t.Run.Continues == turns[at].ID {
		x = t.Run.Exchange
	} else if at >= 0 {
		x, lapsed, turns = exchangeOfReply(turns[at]), t.Pending != turns[at].ID, turns[:at]
	}
	exchange, err := v.call.Node.Rejoin(v.ctx, v.call.Caller, t.ID, x)
	if err != nil {
		return nil, err
	}
	reply := &Reply{exchange, preludeOf(x, turns, held)}
	reply.Lapsed = lapsed
	return reply, nil
}

// lastReply returns the index of the last of turns that is the assistant's, or -1.
func lastReply(turns []*threads.Turn) int {
	for i, turn := range slices.Backward(turns) {
		if turn.Role == threads.Assistant {
			return i
		}
	}
	return -1
}

// Answerable reports whether a client may answer the calls that the run left open, given how it ended.
func (p *Prelude) Answerable(status threads.Status) bool {
	return !p.Lapsed && (status == threads.Paused || status == threads.Completed)
}
