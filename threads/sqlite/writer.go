package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"

	"github.com/spool-chat/spool/internal/sqlitedb"
	"github.com/spool-chat/spool/threads"
)

const (
	// busyTimeout is how long a connection waits for another process's write.
	busyTimeout = "busy_timeout(10000)"
	// maxGroup bounds the writes in one transaction, and so how long the first of them waits.
	maxGroup = 256
)

// writer commits the writes that arrive during one transaction together in the next, so they share its sync.
type writer struct {
	db                   *sql.DB
	version, put, delete *sql.Stmt

	requests chan *request
	stop     func()
	stopped  chan struct{}
	running  sync.WaitGroup
}

type request struct {
	ops      []threads.Op
	conflict bool
	done     chan error
}

func openWriter(ctx context.Context, path string) (*writer, error) {
	// secure_delete overwrites what is erased, which SQLite would otherwise leave in free pages.
	db, err := sqlitedb.Open(path, busyTimeout, "secure_delete(on)", "wal_autocheckpoint(4000)", "journal_size_limit(33554432)")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	w := &writer{db: db, requests: make(chan *request), stopped: make(chan struct{})}
	w.stop = sync.OnceFunc(func() { close(w.stopped) })
	err = sqlitedb.Migrate(ctx, db, migrations)
	for statement, query := range map[**sql.Stmt]string{
		&w.version: "SELECT version FROM items WHERE address = ?",
		&w.put:     "INSERT INTO items VALUES (?1, ?2, ?3) ON CONFLICT (address) DO UPDATE SET version = ?2, value = ?3",
		&w.delete:  "DELETE FROM items WHERE address = ?",
	} {
		if err == nil {
			*statement, err = db.PrepareContext(ctx, query)
		}
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	w.running.Go(w.run)
	return w, nil
}

func (w *writer) write(ctx context.Context, ops []threads.Op) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := &request{ops: ops, done: make(chan error, 1)}
	select {
	case w.requests <- r:
		return <-r.done
	case <-w.stopped:
		return errors.New("sqlite: the store is closed")
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *writer) run() {
	for {
		var group []*request
		select {
		case first := <-w.requests:
			group = w.gather(first)
		case <-w.stopped:
			return
		}
		err := sqlitedb.Transact(context.Background(), w.db, func(tx *sql.Tx) error { return w.apply(tx, group) })
		for _, r := range group {
			if err == nil && r.conflict {
				r.done <- threads.ErrConflict
			} else {
				r.done <- err
			}
		}
	}
}

func (w *writer) gather(first *request) []*request {
	group := []*request{first}
	for len(group) < maxGroup {
		select {
		case r := <-w.requests:
			group = append(group, r)
		default:
			return group
		}
	}
	return group
}

// apply checks all of a request's conditions before it writes, so one that fails has nothing to undo.
func (w *writer) apply(tx *sql.Tx, group []*request) error {
	ctx := context.Background()
	version, put, remove := tx.StmtContext(ctx, w.version), tx.StmtContext(ctx, w.put), tx.StmtContext(ctx, w.delete)
	for _, r := range group {
		for _, op := range r.ops {
			if op.If == "" {
				continue
			}
			var current string
			if err := version.QueryRowContext(ctx, op.String()).Scan(&current); err != nil && !errors.Is(err, sql.ErrNoRows) {
				return err
			}
			r.conflict = r.conflict || !op.Allows(current)
		}
		if r.conflict {
			continue
		}
		next := strconv.FormatUint(rand.Uint64(), 36)
		for _, op := range r.ops {
			var err error
			if op.Delete {
				_, err = remove.ExecContext(ctx, op.String())
			} else {
				_, err = put.ExecContext(ctx, op.String(), next, append([]byte{}, op.Value...))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) close() error {
	w.stop()
	w.running.Wait()
	return w.db.Close()
}
