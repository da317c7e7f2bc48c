package load

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tidwall/gjson"
)

// A Client is one device with one thread open, which it checks for the tokens of one reply.
// The thread's id is also its user's.
type Client struct {
	protocol Protocol
	markers
	address, thread string

	conn    conn
	unwatch func() bool
	tally   tally
	// last is the newest message, and epoch that of Centrifuge's channel.
	last  []byte
	epoch string
}

// NewClient returns a client that is not yet connected.
func NewClient(protocol Protocol, address, thread string) *Client {
	return &Client{protocol: protocol, markers: protocol.markers(), address: address, thread: thread}
}

// Connect opens a connection, which lasts until Close or the end of ctx.
func (c *Client) Connect(ctx context.Context) (err error) {
	var opened conn
	if path := c.protocol.socketPath(); path != "" {
		opened, err = dialSocket(ctx, "ws://"+c.address+path)
	} else {
		opened, err = dialSSE(ctx, c.address)
	}
	if err == nil {
		c.conn, c.unwatch = opened, context.AfterFunc(ctx, opened.close)
	}
	return err
}

// Close drops the connection with no farewell. The client may connect again.
func (c *Client) Close() {
	if c.conn != nil {
		c.unwatch()
		c.conn.close()
		c.conn = nil
	}
}

// Follow connects and subscribes to the thread. A client that has followed it before resumes where it left off.
func (c *Client) Follow(ctx context.Context) error {
	err := c.Connect(ctx)
	if err != nil {
		return err
	}
	return c.subscribe()
}

func (c *Client) subscribe() (err error) {
	switch conn := c.conn.(type) {
	case *socketConn:
		err = conn.send(c.subscribeCommand())
	case *sseConn:
		err = conn.request(http.MethodGet, "/api/v1/threads/"+c.thread+"/events?last_event_id="+url.QueryEscape(c.lastEventID()), "")
	}
	if err != nil || c.last != nil {
		return err
	}
	if err := c.readUntil(func() bool { return bytes.Contains(c.last, c.subscribed) }); err != nil {
		return err
	}
	for line := range bytes.Lines(c.last) {
		c.epoch += gjson.GetBytes(line, "subscribe.epoch").Str
	}
	return nil
}

// Send asks for a reply, on a connected client.
func (c *Client) Send(script Script) error {
	c.tally = make(tally, 0, script.Tokens)
	path, body := c.protocol.ChatRequest(c.thread, c.thread, "message-"+c.thread, script.Prompt())
	socket, ok := c.conn.(*socketConn)
	if !ok {
		return c.conn.(*sseConn).request(http.MethodPost, path, body)
	}
	if c.protocol == CentrifugeSocket && c.epoch == "" {
		if err := c.subscribe(); err != nil {
			return err
		}
	}
	return socket.send(c.protocol.chatCommand(body))
}

// ReadPast reads until it has a token that was sent after a time, in Unix microseconds.
func (c *Client) ReadPast(micros int64) error {
	return c.readUntil(func() bool { return len(c.tally) > 0 && c.tally[len(c.tally)-1].Sent > micros })
}

// ReadToEnd reads the rest of the reply, and returns its deliveries if it completed with every token of the script.
func (c *Client) ReadToEnd(script Script) ([]Delivery, error) {
	switch err := c.readUntil(c.ended); {
	case err != nil:
		return nil, err
	case !bytes.Contains(c.last, c.completed):
		return nil, fmt.Errorf("the reply ended with %.300s", c.last)
	}
	return c.tally, c.tally.complete(script)
}

// ReadToAnyEnd reads the rest of a reply that may have been stopped.
func (c *Client) ReadToAnyEnd() error { return c.readUntil(c.ended) }

func (c *Client) ended() bool { return bytes.Contains(c.last, c.end) }

func (c *Client) readUntil(enough func() bool) error {
	for !enough() {
		if c.ended() {
			return fmt.Errorf("the reply ended too soon, with %.300s", c.last)
		}
		message, err := c.conn.next()
		if err == nil {
			err = c.tally.add(message)
		}
		if err != nil {
			return fmt.Errorf("after %d tokens and %.200q: %w", len(c.tally), c.last, err)
		}
		c.last = append(c.last[:0], message...)
	}
	return nil
}

// Chat connects, asks for a reply, reads it and disconnects.
func (c *Client) Chat(ctx context.Context, script Script) error {
	if err := c.Connect(ctx); err != nil {
		return err
	}
	defer c.Close()
	if err := c.Send(script); err != nil {
		return err
	}
	_, err := c.ReadToEnd(script)
	return err
}

// ChatOverSocket sends the body of a chat request to Spool on a new WebSocket, and returns the messages up to the reply's end.
func ChatOverSocket(ctx context.Context, address, token, body string) (messages []byte, err error) {
	c := NewClient(SpoolSocket, address, "")
	if err := c.Connect(ctx); err != nil {
		return nil, err
	}
	defer c.Close()
	socket := c.conn.(*socketConn)
	err = cmp.Or(socket.send(fmt.Sprintf(`{"type":"auth","token":%q}`, token)), socket.send(SpoolSocket.chatCommand(body)))
	for err == nil && !c.ended() {
		c.last, err = socket.next()
		messages = append(append(messages, c.last...), '\n')
	}
	return messages, err
}
