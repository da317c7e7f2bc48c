package stream

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spool-chat/spool/threads"
)

// A record's payload, inside the codec's envelope, begins with its kind, which is also its version.
const (
	// Then the run's revision, the part's index, and the delta. Most records are one of these two.
	kindText, kindReasoning = 't', 'r'
	// Then the run's revision, and a JSON array of updates.
	kindUpdates = 'u'
	// Then the run's revision, its count of updates, and a JSON array of all its parts.
	kindRestore = 'R'
	// Then a JSON announcement.
	kindAnnouncement = 'a'
)

var errPayload = errors.New("unknown kind of record; it may be from a newer version of Spool")

// announcement tells what the store holds that the journal has not yet told.
type announcement struct {
	ThreadID string `json:"thread_id"`
	// Since is the revision that the events follow. Idle says that no reply was running then.
	Since  int64       `json:"since"`
	Idle   bool        `json:"idle,omitempty"`
	Events []announced `json:"events"`
}

type announced struct {
	Rev int64 `json:"rev"`
	Event
}

// A batch is a decoded record.
type batch struct {
	life    threads.Life
	entries []entry
	// threadID and idle are known only for an announcement.
	threadID string
	idle     bool
	// size is what the batch counts against a reader's backlog.
	size int
	// lone holds the one entry that most batches have, which spares them two allocations.
	lone struct {
		entry  [1]entry
		update [1]Update
	}
}

// batchOverhead is what a batch counts against a backlog beyond its payload.
const batchOverhead = 640

// hint returns a batch with no entries, which sends its reader to look for news.
func hint(life threads.Life) *batch { return &batch{life: life, size: batchOverhead} }

// An entry is an event and the step that it makes.
type entry struct {
	Event
	from Position
	// writer is the revision of the run that an update or a restoration belongs to.
	writer int64
	// restored is the whole reply so far, written again to a journal that had lost it.
	restored []threads.Part
}

func encodeUpdates(writer int64, updates []Update) []byte {
	if u := &updates[0]; len(updates) == 1 && u.isDelta() {
		payload := append(make([]byte, 0, 8+len(u.Part.Text)), kindText)
		if u.Part.Type == threads.Reasoning {
			payload[0] = kindReasoning
		}
		return append(binary.AppendVarint(binary.AppendVarint(payload, writer), int64(u.Index)), u.Part.Text...)
	}
	return append(binary.AppendVarint([]byte{kindUpdates}, writer), mustJSON(updates)...)
}

func encodeRestore(writer, updates int64, parts []threads.Part) []byte {
	return append(binary.AppendVarint(binary.AppendVarint([]byte{kindRestore}, writer), updates), mustJSON(parts)...)
}

func encodeAnnouncement(a announcement) []byte {
	return append([]byte{kindAnnouncement}, mustJSON(a)...)
}

func lifeOf(log string) threads.Life {
	ref, incarnation, _ := strings.Cut(log, ".")
	return threads.Life{Ref: threads.Ref(ref), Incarnation: incarnation}
}

func decodeRecord(codec threads.Codec, log string, record Record) (*batch, error) {
	b := &batch{life: lifeOf(log), size: len(record.Payload) + batchOverhead}
	b.entries = b.lone.entry[:0]
	payload, err := codec.Open(record.Payload, log)
	if err == nil {
		err = b.decode(record.From, payload)
	}
	if err != nil {
		return nil, fmt.Errorf("read the journal of %s: %w", log, err)
	}
	return b, nil
}

func (b *batch) decode(at Position, payload []byte) error {
	if len(payload) == 0 {
		return errPayload
	}
	kind, f := payload[0], fields{rest: payload[1:]}
	if kind == kindAnnouncement {
		return b.decodeAnnouncement(at, f.rest)
	}
	writer := f.number()
	var updates []Update
	var err error
	switch kind {
	case kindText:
		updates = append(b.lone.update[:0], Update{int(f.number()), threads.Part{Type: threads.Text, Text: string(f.rest)}})
	case kindReasoning:
		updates = append(b.lone.update[:0], Update{int(f.number()), threads.Part{Type: threads.Reasoning, Text: string(f.rest)}})
	case kindUpdates:
		updates, err = decodeUpdates(f.rest)
	case kindRestore:
		e := b.add(Event{Type: eventBreak}, Position{at.Rev, unknown}, Position{at.Rev, f.number()})
		e.writer, err = writer, json.Unmarshal(f.rest, &e.restored)
	default:
		f.fail()
	}
	for i := range updates {
		f.bad = f.bad || updates[i].Index < 0
		b.add(Event{Type: EventUpdate, Update: &updates[i]}, at, Position{at.Rev, at.Updates + 1}).writer = writer
		at.Updates++
	}
	if f.bad {
		return errPayload
	}
	return err
}

func decodeUpdates(data []byte) (updates []Update, err error) {
	err = json.Unmarshal(data, &updates)
	return updates, err
}

func (b *batch) decodeAnnouncement(at Position, data []byte) error {
	var a announcement
	if err := json.Unmarshal(data, &a); err != nil {
		return err
	}
	b.threadID, b.idle, at.Rev = a.ThreadID, a.Idle, a.Since
	for _, e := range a.Events {
		to := Position{e.Rev, at.Updates}
		switch {
		case e.Turn == nil && (e.Type == EventMessage || e.Type == EventRunFinished), e.Run == nil && e.Type == EventRunStarted,
			e.Type == EventUpdate, e.Type == EventSnapshot:
			return errPayload
		case e.Type == EventRunFinished:
			// Only a reader who has all that was stored may be told that the reply is whole.
			at.Updates, to.Updates = e.Turn.Updates, 0
		case e.Type == eventBreak:
			at.Updates = unknown
		}
		b.add(e.Event, at, to)
		at = to
	}
	return nil
}

func (b *batch) add(event Event, from, to Position) *entry {
	event.ID = EventID{b.life.Incarnation, to}
	b.entries = append(b.entries, entry{Event: event, from: from})
	return &b.entries[len(b.entries)-1]
}

// follows reports whether e is the very next thing for a reader at p, who has not seen it.
func (e *entry) follows(p Position) bool {
	return e.from == p || e.Type == EventThreadDeleted
}
