package gateway

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/spool-chat/spool/auth"
	"github.com/spool-chat/spool/gateway/internal/edge"
	"github.com/spool-chat/spool/internal/stacks"
	"github.com/spool-chat/spool/stream"
	"github.com/spool-chat/spool/threads"
)

const (
	authTimeout = 10 * time.Second
	pongTimeout = time.Minute
	// maxAuthMessage bounds a message from a client that has not authenticated.
	maxAuthMessage = 32 << 10
)

// socket is one WebSocket.
type socket struct {
	gateway *Gateway
	ws      *websocket.Conn
	conn    *socketConn
	// id, query and trace are kept from the upgrade request.
	id, query string
	trace     map[string]string

	// caller and token are changed by the reader alone. Until it has authenticated, caller is zero and subscription nil.
	caller       auth.Principal
	token        string
	subscription atomic.Pointer[stream.Subscription]
	expiry, ping *time.Timer

	outlet  edge.Outlet
	writing sync.Mutex
	ended   atomic.Bool
}

func (g *Gateway) upgrade(c *edge.Call) error {
	identified := c.Authoriser == nil || c.R.Header.Get("Authorization") != ""
	if identified {
		if err := c.Authenticate(false); err != nil {
			return err
		}
	}
	if !strings.EqualFold(c.R.Header.Get("Upgrade"), "websocket") {
		return &edge.Problem{Status: http.StatusUpgradeRequired, Code: "upgrade_required", Message: "This route is a WebSocket"}
	}
	if err := c.Connect(c.Caller); err != nil {
		return err
	}
	s := &socket{
		gateway: g, conn: &socketConn{timeout: c.Limits.WriteTimeout},
		id: c.ID, query: strings.Clone(c.R.URL.RawQuery), trace: c.TraceHeaders(), caller: c.Caller,
	}
	// The gateway's guard has checked the origin.
	ws, err := websocket.Accept(hijacker{c.W, s.conn}, c.R, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		c.Disconnect(c.Caller)
		return nil //nolint:nilerr // Accept has answered
	}
	s.ws, s.outlet = ws, c.Couriers.Outlet(s.deliver)
	s.ws.SetReadLimit(maxAuthMessage)
	// The timers' functions use these fields, so neither may fire until both are set.
	s.expiry, s.ping = time.AfterFunc(time.Hour, s.expire), time.AfterFunc(time.Hour, s.heartbeat)
	s.expiry.Reset(authTimeout)
	s.ping.Reset(c.Heartbeat/2 + rand.N(c.Heartbeat/2))
	if identified {
		s.admit(c.Caller, c.Token)
	}
	// Returning frees what net/http holds for the request.
	go s.serve()
	return nil
}

// admit gives the socket its credentials, first or renewed.
func (s *socket) admit(p auth.Principal, token string) {
	s.caller, s.token = p, token
	if subscription := s.subscription.Load(); subscription != nil {
		subscription.Renew(p)
	} else {
		subscription = s.gateway.edge.Node.Subscribe(p)
		s.subscription.Store(subscription)
		subscription.OnReady(s.outlet.Wake)
		s.ws.SetReadLimit(-1) // Edge.ReadAll has the limit from here on
	}
	s.expiry.Stop()
	if !p.Expires.IsZero() {
		s.expiry.Reset(time.Until(p.Expires))
	}
}

func (s *socket) expire() {
	if s.subscription.Load() == nil {
		s.end(errUnauthenticated)
		return
	}
	s.end(edge.ErrExpired)
}

func (s *socket) heartbeat() {
	ctx, cancel := context.WithTimeout(context.Background(), pongTimeout)
	defer cancel()
	// The next is due whether or not this one's pong is back, since it is the ping that keeps a proxy open.
	if !s.ended.Load() {
		s.ping.Reset(s.gateway.edge.Heartbeat)
	}
	if s.ws.Ping(ctx) != nil {
		s.abort()
	}
}

func (s *socket) serve() {
	if !s.gateway.sockets.add(s) {
		s.end(edge.ErrClosing)
	}
	for s.readNext() {
	}
	s.gateway.sockets.remove(s)
	s.expiry.Stop()
	s.ping.Stop()
	if subscription := s.subscription.Load(); subscription != nil {
		subscription.Close()
	}
	s.gateway.edge.Disconnect(s.caller)
	s.abort()
}

func (s *socket) readNext() bool {
	_, message, err := s.ws.Reader(context.Background())
	if err != nil {
		return false
	}
	err = stacks.Borrow(func() error {
		slow := time.AfterFunc(s.gateway.edge.Limits.BodyTimeout, s.abort)
		defer slow.Stop()
		return s.gateway.edge.ReadAll(s.caller, message, func(data []byte) error {
			slow.Stop()
			return s.handle(data)
		})
	})
	if threads.KindOf(err) != 0 || errors.As(err, new(*edge.Problem)) {
		s.end(err)
	}
	return err == nil
}

func (s *socket) deliver(scratch *edge.Scratch) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.flush(scratch)
}

// flush writes the events that are ready. The caller holds s.writing.
func (s *socket) flush(scratch *edge.Scratch) {
	subscription := s.subscription.Load()
	if subscription == nil || s.ended.Load() {
		return
	}
	scratch.Events, scratch.Frames = subscription.Take(context.Background(), scratch.Events), scratch.Frames[:0]
	for i := range scratch.Events {
		scratch.Message = scratch.Events[i].AppendJSON(scratch.Message[:0])
		scratch.Frames = appendFrame(scratch.Frames, scratch.Message)
	}
	s.write(scratch.Frames)
}

// send writes one message. The caller holds s.writing.
func (s *socket) send(message []byte) { s.write(appendFrame(nil, message)) }

func (s *socket) write(frames []byte) {
	if _, err := s.conn.Write(frames); err != nil {
		s.gateway.edge.NoteWrite(err)
		s.abort()
	}
}

// end tells the client why the socket closes: in a last message, and in a close code that is 4000 plus the HTTP status.
func (s *socket) end(reason error) {
	problem := s.gateway.edge.Explain(reason, s.id)
	code := websocket.StatusCode(4000 + problem.Status)
	s.writing.Lock()
	switch problem.Code {
	case edge.ErrClosing.Code:
		code = websocket.StatusServiceRestart
		s.flush(new(edge.Scratch))
	case "too_large":
		code = websocket.StatusMessageTooBig
	}
	first := !s.ended.Swap(true)
	if first {
		s.send(errorMessage(problem, nil))
	}
	s.writing.Unlock()
	if first {
		_ = s.ws.Close(code, problem.Code)
	}
}

func (s *socket) abort() {
	s.ended.Store(true)
	_ = s.ws.CloseNow()
}

// socketSet is a gateway's open sockets.
type socketSet struct {
	mu      sync.Mutex
	sockets map[*socket]struct{}
	drained bool
}

func (set *socketSet) add(s *socket) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.sockets == nil {
		set.sockets = map[*socket]struct{}{}
	}
	set.sockets[s] = struct{}{}
	return !set.drained
}

func (set *socketSet) remove(s *socket) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.sockets, s)
}

// drain returns the sockets, and makes add report that any more are too late.
func (set *socketSet) drain() []*socket {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.drained = true
	return slices.Collect(maps.Keys(set.sockets))
}
