package gateway

import (
	"cmp"
	"encoding/json"

	"github.com/spool-chat/spool/gateway/internal/edge"
	"github.com/spool-chat/spool/stream"
)

// nativeSSE writes events as they are, until one of the type last.
type nativeSSE struct{ last stream.EventType }

func (n nativeSSE) Event(b []byte, e *stream.Event) ([]byte, bool) {
	b = append(e.ID.Append(append(b, "id: "...)), "\ndata: "...)
	return append(e.AppendJSON(b), "\n\n"...), e.Type == n.last
}

func (nativeSSE) Abort(b []byte, p *edge.Problem) []byte {
	return append(append(append(b, "data: "...), errorMessage(p, nil)...), "\n\n"...)
}

// errorMessage is a problem as it is told within a stream or a WebSocket.
func errorMessage(p *edge.Problem, requestID json.RawMessage) []byte {
	message, _ := json.Marshal(struct {
		Type       string          `json:"type"`
		RequestID  json.RawMessage `json:"request_id,omitempty"`
		Code       string          `json:"code"`
		Error      string          `json:"error"`
		Status     int             `json:"status"`
		RetryAfter int             `json:"retry_after,omitempty"`
	}{"error", requestID, p.Code, p.Message, p.Status, p.RetryAfter()})
	return message
}

func threadEvents(c *edge.Call) error {
	// A reconnecting EventSource repeats its URL, so the header is the newer.
	lastEventID := cmp.Or(c.R.Header.Get("Last-Event-ID"), c.Query("last_event_id"))
	return streamEvents(c, nativeSSE{last: stream.EventThreadDeleted}, func(s *stream.Subscription) error {
		return s.Follow(c.Context(), c.Param("id"), lastEventID)
	})
}

func userEvents(c *edge.Call) error {
	return streamEvents(c, nativeSSE{}, func(s *stream.Subscription) error {
		return s.FollowUser(c.Context(), c.Query("user_id"))
	})
}

func streamEvents(c *edge.Call, encoder edge.Encoder, follow func(*stream.Subscription) error) error {
	if err := c.Hold(); err != nil {
		return err
	}
	subscription := c.Node.Subscribe(c.Caller)
	if err := follow(subscription); err != nil {
		subscription.Close()
		return err
	}
	// Some proxies and browsers hold headers back until a body begins.
	return c.Stream(subscription, encoder, []byte(": connected\n\n"))
}
