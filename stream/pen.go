package stream

import (
	"sync"
	"time"
)

const (
	// runningTTL is how long a running reply outlasts the death of every node.
	runningTTL = 7 * 24 * time.Hour
	// replayWindow is how long a log lasts after its thread goes quiet.
	replayWindow = time.Minute
	// A new message cuts a log to replayRecords. Until then it keeps enough to resume within the last reply.
	replayRecords, replayReplyRecords = 64, 16_384
)

// A pen writes one run's content to the journal, each update exactly once: a write names the count of
// updates that it follows, so one whose answer was lost can be repeated.
type pen struct {
	run *run

	mu sync.Mutex
	// write has been given to the journal, and not yet confirmed.
	write   Write
	pending bool
	// busy is set while a commit or a repair has the write.
	busy bool
	// count is the number of updates that the journal has confirmed.
	count        int64
	failingSince time.Time
	// idle is set by each check, and cleared by each write. probe asks for a write even with nothing to say.
	idle, probe bool

	// flushed is closed once everything has been written after finish, or never will be.
	flushed         chan struct{}
	finishing, done bool
	// lost says that the journal may lack something, and fenced that the reason is a seal.
	lost, fenced bool
}

func (p *pen) content(updates int64, payload []byte) Write {
	r := p.run
	w := Write{
		Log: r.log, Topics: r.topics,
		If: Head{Position{Any, p.count}, r.info.Rev}, Then: Head{Position{Any, updates}, Any},
	}
	if payload != nil {
		w.Payload = r.node.codec.Seal(payload, r.log)
	}
	return w
}

// nextWrite returns the run's part in the next commit, if it has one. The committer then calls written.
func (p *pen) nextWrite(scratch *[]Update) (Write, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.busy || p.done {
		return Write{}, false
	}
	if !p.pending {
		switch updates := p.run.reply.take((*scratch)[:0]); {
		case len(updates) > 0:
			p.write = p.content(p.count+int64(len(updates)), encodeUpdates(p.run.info.Rev, updates))
			clear(updates)
			*scratch = updates
		case p.finishing:
			p.stop(false)
			return Write{}, false
		case p.probe:
			p.write = p.content(p.count, nil)
			p.write.TTL = runningTTL
		default:
			return Write{}, false
		}
	}
	p.pending, p.busy, p.idle, p.probe = true, true, false, false
	return p.write, true
}

func (p *pen) written(result Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, head := p.run, result.Head
	p.busy = false
	switch {
	case result.Err != nil:
		p.failed()
	case result.Applied, head.Writer == r.info.Rev && head.Updates == p.write.Then.Updates:
		// What was written during a retry has used up its turn with the committer.
		if p.finishing || !p.failingSince.IsZero() {
			r.node.committer.schedule(r, true)
		}
		p.count, p.write, p.pending, p.failingSince = p.write.Then.Updates, Write{}, false, time.Time{}
	case head.Rev >= r.info.Rev && head.Writer != r.info.Rev:
		p.fenced = true
		p.giveUp()
	default:
		p.busy = true
		r.node.tasks.Go(p.repair)
	}
}

// failed keeps the write for another try. Meanwhile the reply buffers, within its size limit.
func (p *pen) failed() {
	if p.failingSince.IsZero() {
		p.failingSince = time.Now()
	}
	if time.Since(p.failingSince) > p.run.node.options.OutageLimit {
		p.giveUp()
		return
	}
	p.run.node.committer.schedule(p.run, false)
}

func (p *pen) giveUp() {
	p.stop(true)
	p.run.endSoon(interrupted)
}

// abandon ends a run that has been ended from outside, with no further write.
func (p *pen) abandon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.giveUp()
}

func (p *pen) stop(lost bool) {
	if !p.done {
		p.done, p.lost = true, lost
		close(p.flushed)
	}
}

// repair handles a journal that is behind the run: it has not heard of the run's start, or has lost writes.
func (p *pen) repair() {
	r := p.run
	t, err := r.node.store.Load(r.node.life, r.life)
	mine := t != nil && t.Run != nil && t.Run.RunID == r.info.RunID
	if err == nil && mine {
		err = r.node.sync(r.node.life, t, true)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy = false
	switch {
	case err != nil:
		p.failed()
	case !mine:
		p.giveUp()
	default:
		if p.count > 0 {
			// A count that no reader has reached sends them all to a snapshot.
			updates := p.write.Then.Updates + 1
			p.write = p.content(updates, encodeRestore(r.info.Rev, updates, r.reply.takeAll()))
			p.write.If.Updates = Any
		}
		p.failed()
	}
}

// check has a run that has been silent since the last check test its fence.
func (p *pen) check() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle {
		p.probe = true
		p.run.node.committer.schedule(p.run, false)
	}
	p.idle = true
}

// finish waits for the closed reply to be written. It returns the count of its updates,
// or unknown if the journal did not take them all, and whether that is because the run was sealed.
func (p *pen) finish() (updates int64, fenced bool) {
	p.mu.Lock()
	p.finishing = true
	p.mu.Unlock()
	p.run.node.committer.schedule(p.run, true)
	select {
	case <-p.flushed:
	case <-p.run.node.life.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop(true)
	if p.lost {
		return unknown, p.fenced
	}
	return p.count, false
}
