package agents

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxHeaderBytes bounds the head of a response.
const maxHeaderBytes = 1 << 20

// cleartext carries the http:// requests that need no proxy. It has net/http's own code write and parse them,
// but spares each reply the two goroutines and the buffers that [http.Transport] keeps for a connection.
type cleartext struct {
	proxy func(*http.Request) (*url.URL, error)

	mu   sync.Mutex
	idle map[string][]*cleartextConn
}

type cleartextConn struct {
	net.Conn
	address string
	limited io.LimitedReader
	reader  *bufio.Reader
	// watched is closed when the goroutine that watched it while it was idle has stopped reading.
	watched chan struct{}
}

// RoundTrip implements [http.RoundTripper], for [http.Transport.RegisterProtocol].
func (t *cleartext) RoundTrip(request *http.Request) (*http.Response, error) {
	if proxy, err := t.proxy(request); proxy != nil || err != nil {
		return nil, http.ErrSkipAltProtocol
	}
	ctx := request.Context()
	conn, err := t.connect(ctx, net.JoinHostPort(request.URL.Hostname(), cmp.Or(request.URL.Port(), "80")))
	if err != nil {
		return nil, err
	}
	if trace := httptrace.ContextClientTrace(ctx); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: conn.Conn})
	}
	body := &cleartextBody{transport: t, conn: conn, detach: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	// A server may refuse a request without reading it all. If the write fails, the read says why.
	go func() { body.sent.Store(request.Write(conn.Conn) == nil) }()
	response, err := conn.readResponse(request)
	if err != nil {
		body.release(false)
		return nil, cmp.Or(ctx.Err(), err)
	}
	body.reader, body.closing, response.Body = response.Body, response.Close, body
	return response, nil
}

func (t *cleartext) connect(ctx context.Context, address string) (*cleartextConn, error) {
	if conn := t.reuse(address); conn != nil {
		_ = conn.SetReadDeadline(time.Time{})
		return conn, nil
	}
	dialed, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := &cleartextConn{Conn: dialed, address: address, limited: io.LimitedReader{R: dialed, N: maxHeaderBytes}}
	conn.reader = bufio.NewReaderSize(&conn.limited, readBuffer)
	return conn, nil
}

func (c *cleartextConn) readResponse(request *http.Request) (*http.Response, error) {
	if c.watched != nil {
		<-c.watched
	}
	for {
		response, err := http.ReadResponse(c.reader, request)
		if err != nil || response.StatusCode >= http.StatusOK {
			c.limited.N = math.MaxInt64
			return response, err
		}
	}
}

func (t *cleartext) reuse(address string) *cleartextConn {
	t.mu.Lock()
	defer t.mu.Unlock()
	idle := t.idle[address]
	if len(idle) == 0 {
		return nil
	}
	conn := idle[len(idle)-1]
	t.idle[address] = slices.Delete(idle, len(idle)-1, len(idle))
	return conn
}

// keep offers a connection for another request, until it has been idle too long or its server speaks or hangs up.
func (t *cleartext) keep(conn *cleartextConn) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle[conn.address]) >= maxIdleConns || conn.reader.Buffered() > 0 {
		return false
	}
	_ = conn.SetReadDeadline(time.Now().Add(idleConnTimeout))
	watched := make(chan struct{})
	conn.watched, conn.limited.N = watched, maxHeaderBytes
	t.idle[conn.address] = append(t.idle[conn.address], conn)
	go func() {
		defer close(watched)
		_, _ = conn.reader.Peek(1)
		t.drop(conn)
	}()
	return true
}

// drop closes a connection, unless a request has taken it.
func (t *cleartext) drop(conn *cleartextConn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.idle[conn.address], conn); i >= 0 {
		t.idle[conn.address] = slices.Delete(t.idle[conn.address], i, i+1)
		_ = conn.Close()
	}
}

// cleartextBody gives up its connection when it ends or is closed.
type cleartextBody struct {
	transport *cleartext
	conn      *cleartextConn
	reader    io.Reader
	// detach stops the request's context from closing the connection, and reports whether that was still to come.
	detach func() bool
	// sent says that the whole request was written, and closing that the server will hang up after the response.
	sent     atomic.Bool
	closing  bool
	released sync.Once
}

func (b *cleartextBody) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	if err != nil {
		b.release(err == io.EOF && !b.closing && b.sent.Load())
	}
	return n, err
}

// Close leaves the reader alone, since closing that would wait for the rest of the body.
func (b *cleartextBody) Close() error {
	b.release(false)
	return nil
}

func (b *cleartextBody) release(reusable bool) {
	b.released.Do(func() {
		if !b.detach() || !reusable || !b.transport.keep(b.conn) {
			_ = b.conn.Close()
		}
	})
}
