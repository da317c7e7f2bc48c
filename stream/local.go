package stream

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// A Disk makes a [LocalJournal] durable. It belongs to one process at a time, and calls do not overlap.
type Disk interface {
	// Load returns the blocks, oldest first.
	Load(ctx context.Context) ([][]byte, error)
	// Adopt moves to this disk the blocks that stopped processes have left beside it, and returns them.
	Adopt(ctx context.Context) ([][]byte, error)
	// Append adds a block, and Replace leaves it as the only one. Both are atomic, and durable on return.
	Append(ctx context.Context, block []byte) error
	Replace(ctx context.Context, block []byte) error
	Close() error
}

// The disk is rewritten once it holds this much more than is needed, and this long after it first holds
// anything that is not, so that what was erased does not linger.
const (
	compactFactor, compactSlack = 4, 8 << 20
	compactAfter                = 30 * time.Second
)

// LocalJournal is the [Journal] of a single node. It serves readers from memory. Of all that it holds,
// only running replies go to its disk: the rest is in the thread store already.
type LocalJournal struct {
	// writing is held across disk writes, and mu only while memory is used, so readers never wait for a sync.
	writing   sync.Mutex
	disk      Disk
	diskBytes int
	obsolete  time.Time // since when the disk has held a reply that has ended
	block     block
	ahead     map[string]Head // the heads that the commit being saved will leave

	mu     sync.RWMutex
	logs   map[string]*localLog
	pulses map[string]Pulse
}

type localLog struct {
	head    Head
	tape    tape
	expires time.Time
	// reply says at which byte of the tape the records of a run that has not ended begin. They must stay on the disk.
	reply struct {
		writer int64
		first  int
	}
	// recovered marks a log that came from the disk and has not been written since.
	recovered bool
}

// NewMemoryJournal returns a journal that keeps nothing beyond the life of the process.
func NewMemoryJournal() *LocalJournal {
	return &LocalJournal{logs: map[string]*localLog{}, pulses: map[string]Pulse{}}
}

// OpenLocalJournal returns a journal on disk, with the replies that were running when it was last in use.
func OpenLocalJournal(ctx context.Context, disk Disk) (*LocalJournal, error) {
	j := NewMemoryJournal()
	j.disk, j.ahead = disk, map[string]Head{}
	blocks, err := disk.Load(ctx)
	if err == nil {
		err = j.recover(blocks)
	}
	if err != nil {
		return nil, err
	}
	return j, nil
}

// recover takes in the blocks of processes that have stopped.
func (j *LocalJournal) recover(blocks [][]byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, b := range blocks {
		if err := readBlock(b, func(node string) { j.pulses[node] = Gone }, j.recoverRecord); err != nil {
			return err
		}
		j.diskBytes += len(b)
	}
	return nil
}

func (j *LocalJournal) recoverRecord(name string, after Head, record Record) {
	log := j.logs[name]
	// A reader here may have begun a log for another process's run, which then has none of its content.
	if log == nil || log.head.Rev < after.Writer || log.head.Writer == after.Writer && log.head.Updates == 0 {
		log = &localLog{head: Head{Writer: after.Writer}, expires: time.Now().Add(runningTTL), recovered: true}
		log.reply.writer = after.Writer
		j.logs[name] = log
	}
	if log.head.Writer == after.Writer && after.Updates > log.head.Updates {
		log.head = after
		log.tape.add(record)
	}
}

// Commit implements [Journal].
func (j *LocalJournal) Commit(ctx context.Context, writes []Write) []Result {
	j.writing.Lock()
	defer j.writing.Unlock()
	diskErr := j.persist(ctx, writes)

	j.mu.Lock()
	defer j.mu.Unlock()
	results := make([]Result, len(writes))
	for i := range writes {
		if w := &writes[i]; diskErr != nil && w.isContent() {
			results[i].Err = diskErr
		} else {
			results[i] = j.apply(w)
		}
	}
	return results
}

func (w *Write) isContent() bool { return w.If.Writer > 0 && w.Payload != nil }

func (j *LocalJournal) persist(ctx context.Context, writes []Write) error {
	if j.disk == nil {
		return nil
	}
	j.block.reset()
	clear(j.ahead)
	for i := range writes {
		w := &writes[i]
		head, changed := j.ahead[w.Log]
		// Only holders of j.writing change the logs.
		if log := j.logs[w.Log]; log != nil && !changed {
			head = log.head
		}
		if next, ok := w.Apply(head); ok {
			j.ahead[w.Log] = next
			if w.isContent() {
				j.block.addRecord(w.Log, next, Record{head.Position, w.Payload})
			}
		}
	}
	return j.appendBlock(ctx)
}

func (j *LocalJournal) appendBlock(ctx context.Context) error {
	if j.block.empty() {
		return nil
	}
	j.diskBytes += len(j.block)
	return j.disk.Append(ctx, j.block)
}

func (j *LocalJournal) apply(w *Write) Result {
	log := j.logs[w.Log]
	if log == nil {
		log = new(localLog)
	}
	before := log.head
	next, ok := w.Apply(before)
	if !ok {
		return Result{Head: before}
	}
	if before == (Head{}) {
		j.logs[w.Log] = log
	}
	log.head, log.recovered = next, false
	if w.Payload != nil {
		log.tape.add(Record{before.Position, w.Payload})
	}
	if w.Keep > 0 {
		log.reply.first = max(log.reply.first-log.tape.keep(w.Keep), 0)
	}
	// A sealed run has yet to be stored, unless its log has been cut.
	if next.Writer != log.reply.writer && (next.Writer >= 0 || w.Keep > 0) {
		if log.reply.writer != 0 && j.obsolete.IsZero() {
			j.obsolete = time.Now()
		}
		log.reply.writer, log.reply.first = max(next.Writer, 0), len(log.tape.packed)
	}
	if w.TTL > 0 {
		log.expires = time.Now().Add(w.TTL)
	}
	return Result{Applied: true, Head: before}
}

// Read implements [Journal].
func (j *LocalJournal) Read(_ context.Context, name string, from Position) (Head, []Record, error) {
	log := j.copyOf(name) // commits do not wait for the search
	return log.head, log.tape.from(from), nil
}

func (j *LocalJournal) copyOf(name string) localLog {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if log := j.logs[name]; log != nil {
		return *log
	}
	return localLog{}
}

// Beat implements [Journal]. It is also when logs expire and the disk is compacted.
func (j *LocalJournal) Beat(ctx context.Context, node string, pulse Pulse) (map[string]Pulse, error) {
	j.writing.Lock()
	defer j.writing.Unlock()
	if err := j.signIn(ctx, node); err != nil {
		return nil, err
	}
	j.mu.Lock()
	j.pulses[node] = pulse
	now := time.Now()
	maps.DeleteFunc(j.logs, func(_ string, log *localLog) bool { return now.After(log.expires) })
	j.mu.Unlock()
	if j.disk != nil && !j.obsolete.IsZero() {
		// A disk that cannot be compacted is tried again at the next beat, and commits report what is wrong with it.
		_ = j.compact(ctx, pulse == Gone || now.Sub(j.obsolete) > compactAfter)
	}
	return maps.Clone(j.pulses), nil
}

// signIn notes a new node on the disk, for whoever holds it next, and takes over from processes that have stopped.
func (j *LocalJournal) signIn(ctx context.Context, node string) error {
	if j.disk == nil {
		return nil
	}
	if _, known := j.pulses[node]; !known {
		j.block.reset()
		j.block.addNode(node)
		if err := j.appendBlock(ctx); err != nil {
			return err
		}
	}
	blocks, err := j.disk.Adopt(ctx)
	return errors.Join(j.recover(blocks), err)
}

func (j *LocalJournal) compact(ctx context.Context, due bool) error {
	needed := 0
	for _, log := range j.logs {
		if log.reply.writer != 0 {
			needed += len(log.tape.packed) - log.reply.first
		}
	}
	if !due && needed > 0 && j.diskBytes < compactFactor*needed+compactSlack {
		return nil
	}
	var b block
	b.reset()
	for node := range j.pulses {
		b.addNode(node)
	}
	for name, log := range j.logs {
		log.save(name, &b)
	}
	if err := j.disk.Replace(ctx, b); err != nil {
		return err
	}
	j.diskBytes, j.obsolete = len(b), time.Time{}
	return nil
}

// save adds the records of the log's running reply to b.
func (l *localLog) save(name string, b *block) {
	if l.reply.writer == 0 {
		return
	}
	records := slices.Collect(l.tape.records(l.reply.first))
	for i, record := range records {
		after := l.head.Updates
		if i+1 < len(records) {
			after = records[i+1].From.Updates
		}
		if after != record.From.Updates {
			b.addRecord(name, Head{Position{record.From.Rev, after}, l.reply.writer}, record)
		}
	}
}

// Forget implements [Journal].
func (j *LocalJournal) Forget(_ context.Context, node string) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.pulses, node)
	// With every earlier node settled, a recovered reply that nobody asked for is one that had already ended.
	if !slices.Contains(slices.Collect(maps.Values(j.pulses)), Gone) {
		maps.DeleteFunc(j.logs, func(_ string, log *localLog) bool { return log.recovered })
	}
	j.obsolete = time.Now()
	return nil
}

// Close closes the disk.
func (j *LocalJournal) Close() error {
	if j.disk == nil {
		return nil
	}
	return j.disk.Close()
}
