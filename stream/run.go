package stream

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spool-chat/spool/threads"
)

// maxHistoryFiles bounds the bytes of attachments in one request to an agent; the newest come first.
const maxHistoryFiles = 32 << 20

var (
	stopped     = outcome{status: threads.Cancelled}
	interrupted = outcome{threads.Interrupted, "The server was interrupted before the reply ended"}
)

// run is a reply that this node is producing.
type run struct {
	node   *Node
	life   threads.Life
	log    string
	topics []string
	info   *threads.Run
	seat   seat
	lane   *lane
	// tenant and user say whose reply it is.
	tenant, user string
	reply        Reply
	pen          pen

	cancel context.CancelFunc
	// speaking is closed at the reply's first content, and done once history holds it.
	speaking, done chan struct{}
	ending         sync.Once
}

// launch carries out the run that a change began, and announces the change.
func (n *Node) launch(ctx context.Context, c threads.Change, s seat) *run {
	t := c.Thread
	r := &run{
		node: n, life: t.Life(), log: t.Life().String(), topics: topicsOf(t), info: t.Run, seat: s, lane: n.committer.join(),
		tenant: t.Tenant, user: c.Job.Send.Owner,
		speaking: make(chan struct{}), done: make(chan struct{}),
	}
	r.reply.owner, r.reply.room = r, n.options.Limits.ReplyBytes
	r.pen.run, r.pen.flushed = r, make(chan struct{})
	// The run owes nothing to the request that began it.
	runCtx, cancel := context.WithCancel(n.life)
	r.cancel = cancel
	n.register(r)
	n.announce(ctx, c)
	go r.carryOut(runCtx, t, c.Job)
	return r
}

func (r *run) carryOut(ctx context.Context, t *threads.Thread, job *threads.Job) {
	err := r.produce(ctx, t, job)
	if err != nil && ctx.Err() == nil {
		r.node.options.Observer.Failed("agent")
		r.node.log.Warn("the agent failed", "agent", r.info.Agent, "run_id", r.info.RunID, "error", err)
	}
	r.end(outcomeOf(err))
}

func (r *run) produce(ctx context.Context, t *threads.Thread, job *threads.Job) error {
	spec, err := r.node.agent(r.info.Agent)
	if err != nil {
		return &Failure{Reason: "The agent is no longer configured"}
	}
	if err := r.node.loadFiles(ctx, t, job); err != nil {
		return &Failure{Reason: "An attachment could not be read", Cause: err}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return call(ctx, spec.Agent, &Request{
		ThreadID: string(r.life.Ref) + "-" + r.life.Incarnation, Exchange: r.info.Exchange,
		Tenant: r.tenant, User: r.user, History: job.History, Extra: job.Send.Extra, Headers: job.Terms.Headers,
		Pacer: &Pacer{committer: &r.node.committer, lane: r.lane, speaking: r.speaking, wake: make(chan struct{}, 1)},
	}, &r.reply)
}

// loadFiles gives the files in a job's history their bytes. One that does not fit, or is gone, becomes a note of its name.
func (n *Node) loadFiles(ctx context.Context, t *threads.Thread, job *threads.Job) error {
	room := maxHistoryFiles
	for i := len(job.History) - 1; i >= 0; i-- {
		parts := slices.Clone(job.History[i].Parts) // the new message's are shared with its announcement
		for j, part := range parts {
			if part.AttachmentID == "" {
				continue
			}
			parts[j] = threads.Part{Type: threads.Text, Text: "[The file " + part.Name + " was attached here, and is left out.]"}
			room -= part.Size
			if room < 0 && i < len(job.History)-1 {
				continue
			}
			if file, err := n.store.Attachment(ctx, job.Caller, t, part.AttachmentID); err == nil {
				parts[j] = file
			} else if threads.KindOf(err) != threads.NotFound {
				return err
			}
		}
		job.History[i].Parts = parts
	}
	return nil
}

func (r *run) updated(first bool) {
	if first {
		close(r.speaking)
		r.node.options.Observer.FirstToken(r.info.Agent, time.Since(r.info.StartedAt))
	}
	r.node.committer.schedule(r, first)
}

func (r *run) overflowed() { r.endSoon(outcomeOf(errReplyTooLarge)) }

func (r *run) endSoon(o outcome) { go r.end(o) }

// end ends the run with o, unless it has ended already. It does not wait for the agent, which may ignore its context.
func (r *run) end(o outcome) {
	r.ending.Do(func() {
		n := r.node
		reply := r.reply.close(o)
		r.cancel()
		var fenced bool
		reply.Updates, fenced = r.pen.finish()
		// The user's place is given up first, so that a send on hearing run.finished is not refused.
		n.admission.release(r.seat)
		n.persevere("store a reply", func() error {
			if fenced {
				return n.settleLife(n.life, r.life, r.info.RunID, interrupted)
			}
			return n.conclude(n.life, r.life, r.info.RunID, reply)
		})
		n.unregister(r)
		n.committer.leave(r.lane)
		close(r.done)
	})
}

// conclude stores a reply, announces it, and lets the queue move on.
func (n *Node) conclude(ctx context.Context, life threads.Life, runID string, reply threads.Turn) error {
	change, err := n.store.Finish(ctx, life, runID, reply, n.id)
	if err != nil {
		n.suspect() // the write may have landed, and left the queue to this node
		return err
	}
	if change.Thread == nil {
		// The thread is gone. If that was never announced, its log would keep the reply for runningTTL.
		n.committer.commit(ctx, Write{
			Log: life.String(), If: Head{Position{Any, Any}, Any}, Then: Head{Position: Position{Any, Any}}, Keep: 1, TTL: replayWindow,
		})
		return nil
	}
	if len(change.Turns) > 0 {
		n.options.Observer.RunEnded(change.Turns[0].Agent, reply.Status, reply.Usage)
	}
	n.announce(ctx, change)
	n.advance(ctx, change.Thread)
	return nil
}

// advance starts a thread's next queued send, if one is due. A node that is shutting down leaves it to the others.
func (n *Node) advance(ctx context.Context, t *threads.Thread) {
	if !t.Waiting() || !n.admission.enter() {
		return
	}
	defer n.admission.leave()
	if !n.peers.inTouch(n.options.Lease) {
		n.suspect() // a reply begun now could not be shown, so it waits for the journal or for another node
		return
	}
	change, err := n.store.Advance(ctx, t.Life(), n.id)
	if err != nil {
		n.report("store", err)
		n.suspect()
	} else if change.Job != nil {
		n.launch(ctx, change, n.admission.force(change.Job.Caller))
	}
}

// persevere calls f until it succeeds or the node closes.
func (n *Node) persevere(what string, f func() error) {
	for pause := retryPause; n.life.Err() == nil; pause = min(2*pause, 2*time.Second) {
		err := f()
		if err == nil {
			return
		}
		n.report("store", fmt.Errorf("%s: %w", what, err))
		select {
		case <-time.After(pause):
		case <-n.life.Done():
		}
	}
}
