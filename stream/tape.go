package stream

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// A tape is a log's records in memory. Most hold a token or two, so they are packed: each is the two numbers
// of its position as varints, and then its payload with the length in front. What it has given out never changes.
type tape struct {
	packed []byte
	count  int
}

func (t *tape) add(r Record) {
	t.packed = appendField(binary.AppendVarint(binary.AppendVarint(t.packed, r.From.Rev), r.From.Updates), r.Payload)
	t.count++
}

// records yields each record from the byte at offset on.
func (t *tape) records(offset int) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for f := (fields{rest: t.packed[offset:]}); len(f.rest) > 0; {
			if !yield(f.record()) {
				return
			}
		}
	}
}

func (f *fields) record() Record { return Record{Position{f.number(), f.number()}, f.field()} }

// from returns the records from the last one that begins at or before p; or all, if there is no such one.
func (t *tape) from(p Position) (records []Record) {
	for r := range t.records(0) {
		if !r.From.After(p) {
			records = records[:0]
		}
		records = append(records, r)
	}
	return records
}

// keep drops all but the newest n records, and returns how many bytes that was.
func (t *tape) keep(n int) (dropped int) {
	f := fields{rest: t.packed}
	for ; t.count > n; t.count-- {
		f.record()
	}
	dropped, t.packed = len(t.packed)-len(f.rest), f.rest
	// A small cut is freed when the tape next grows. Copying for each would cost the whole tape for every message.
	if dropped > len(t.packed) {
		t.packed = bytes.Clone(t.packed)
	}
	return dropped
}
