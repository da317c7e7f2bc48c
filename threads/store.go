// Package threads keeps conversations: threads, their turns and attachments, and who may read them.
//
// [Store] holds every rule, once, over a thin [Driver]; the subpackages are the drivers. A program that
// serves live clients changes threads through package stream, which also tells those clients.
package threads

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/spool-chat/spool/auth"
)

// Options configures a [Store]. The zero value keeps threads for good, unencrypted, and refuses attachments.
type Options struct {
	// TTL erases a thread this long after its last turn.
	TTL time.Duration
	// Codec encrypts what is stored.
	Codec Codec
	// Attachments keeps the bytes of files; it may be the Store's own driver.
	Attachments Driver
	// MaxNameLength bounds, in characters, a name made from a prompt. The default is 80.
	MaxNameLength int
	// MaxText bounds a prompt or an appended text, in bytes. The default is 1 MiB.
	MaxText int
	// MaxAttachment bounds one file, in bytes. The default is 10 MiB.
	MaxAttachment int
	// MaxQueue bounds the sends that wait in one thread. The default is 32, and the most is 100.
	MaxQueue int
	// Audit records each bypass of a reader list. The default is [slog.Default].
	Audit *slog.Logger
}

// Store is the threads on one [Driver]. It is safe for concurrent use, and any number of Stores,
// in any number of processes, may share the data.
type Store struct {
	options Options
	records shelf
	files   shelf
	locks   threadLocks

	watchers watchers
	secret   atomic.Pointer[[]byte]
}

// New returns a Store on driver, which the caller closes when it has finished with the Store.
func New(driver Driver, options Options) *Store {
	options.MaxNameLength = cmp.Or(options.MaxNameLength, 80)
	options.MaxText = cmp.Or(options.MaxText, 1<<20)
	options.MaxAttachment = cmp.Or(options.MaxAttachment, 10<<20)
	options.MaxQueue = min(cmp.Or(options.MaxQueue, 32), 100)
	options.Audit = cmp.Or(options.Audit, slog.Default())
	return &Store{
		options: options,
		records: shelf{driver, options.Codec},
		files:   shelf{options.Attachments, options.Codec},
	}
}

// Options returns the options in force, with defaults filled in.
func (s *Store) Options() Options { return s.options }

// Get returns the thread that p knows as id.
func (s *Store) Get(ctx context.Context, p auth.Principal, id string) (*Thread, error) {
	if err := CheckID(id); err != nil {
		return nil, err
	}
	t, err := s.header(ctx, KeyFor(p, id).Ref())
	if err != nil {
		return nil, err
	}
	if !s.live(t) {
		return nil, errNoThread(id)
	}
	if err := t.Admit(p); err != nil {
		return nil, err
	}
	return t, nil
}

// Load returns a thread with no check of access, or nil if that life is over.
func (s *Store) Load(ctx context.Context, life Life) (*Thread, error) {
	t, err := s.header(ctx, life.Ref)
	if err != nil || !s.live(t) || t.Incarnation != life.Incarnation {
		return nil, err
	}
	return t, nil
}

func (s *Store) header(ctx context.Context, ref Ref) (*Thread, error) {
	var t *Thread
	_, err := s.records.get(ctx, ref.at(headerKey), &t)
	return t, err
}

// live reports whether a header stands for a thread that exists. The header alone decides,
// so a thread goes all at once however long its items take to remove.
func (s *Store) live(t *Thread) bool {
	if t == nil || t.Erased {
		return false
	}
	expires := s.expiry(t)
	return expires.IsZero() || time.Now().Before(expires)
}

func (s *Store) expiry(t *Thread) time.Time {
	if s.options.TTL == 0 || t.Node != "" {
		return time.Time{}
	}
	return t.UpdatedAt.Add(s.options.TTL)
}

var secretAddress = Address{"meta", "secret"}

// Secret returns 32 random bytes that are the same for everyone who shares the data.
// They are stored like any content, so this is also where a wrong encryption key first shows.
func (s *Store) Secret(ctx context.Context) ([]byte, error) {
	if s.secret.Load() == nil {
		secret, err := s.renewSecret(ctx)
		if err != nil {
			return nil, err
		}
		s.secret.Store(&secret)
	}
	return bytes.Clone(*s.secret.Load()), nil
}

func (s *Store) renewSecret(ctx context.Context) ([]byte, error) {
	for {
		item, err := s.records.item(ctx, secretAddress)
		if err != nil {
			return nil, err
		}
		secret := make([]byte, 32)
		if item.Version == "" {
			rand.Read(secret)
		} else if secret, err = s.records.unpack(ctx, secretAddress, item.Value); err != nil {
			return nil, err
		}
		// Writing it back under the current key makes a later start without that key fail.
		value, _ := s.records.pack(secretAddress, secret, MaxValue)
		put := Op{Address: secretAddress, Value: value, If: cmp.Or(item.Version, Absent)}
		if err := s.records.driver.Write(ctx, Batch{Atomic: []Op{put}}); !errors.Is(err, ErrConflict) {
			return secret, err
		}
	}
}
