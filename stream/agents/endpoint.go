// Package agents holds what the adapters in its subpackages share: the HTTP call with its timeouts,
// and the reading of history and of streamed JSON.
package agents

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"

	"github.com/spool-chat/spool/stream"
)

// Endpoint is where an agent is, and how long to wait for it.
type Endpoint struct {
	// URL is a model API's base, up to /v1, or an agent's own route.
	URL string
	// APIKey is sent as the agent's kind expects, usually as a bearer token.
	APIKey string
	// Headers go with every request.
	Headers map[string]string
	// FirstByteTimeout bounds the wait for a response's first byte, IdleTimeout each silence after it,
	// and TotalTimeout the whole reply. The defaults are 2 minutes, 5 minutes and an hour.
	FirstByteTimeout, IdleTimeout, TotalTimeout time.Duration
	// MaxEventBytes bounds one event of the response. The default is 8 MiB.
	MaxEventBytes int
	// Client defaults to one made for this endpoint.
	Client *http.Client
}

// Upstream calls an [Endpoint].
type Upstream struct {
	endpoint Endpoint
	url      string
}

// NewUpstream returns an Upstream for the endpoint's URL, followed by path.
func NewUpstream(e Endpoint, path ...string) (*Upstream, error) {
	target, err := url.Parse(e.URL)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("url must begin with http:// or https://, such as http://127.0.0.1:11434/v1")
	}
	if len(path) > 0 {
		target = target.JoinPath(path...)
	}
	e.FirstByteTimeout = cmp.Or(e.FirstByteTimeout, 2*time.Minute)
	e.IdleTimeout = cmp.Or(e.IdleTimeout, 5*time.Minute)
	e.TotalTimeout = cmp.Or(e.TotalTimeout, time.Hour)
	e.MaxEventBytes = cmp.Or(e.MaxEventBytes, 8<<20)
	if e.Client == nil {
		e.Client = newClient()
	}
	return &Upstream{e, target.String()}, nil
}

// Post sends body as JSON, once: a request that may have started a generation is never repeated.
// Of the headers, the endpoint's win over the request's, and those over the ones given here.
// The caller closes the response.
func (u *Upstream) Post(ctx context.Context, req *stream.Request, body any, headers map[string]string) (*Response, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	r := newResponse(ctx, &u.endpoint)
	var conn net.Conn
	traced := httptrace.WithClientTrace(r.ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { conn = got.Conn }})
	// A MultiReader lets go of the history once it has been sent. Nor can net/http rewind it to send the
	// request again, as it otherwise would if an Idempotency-Key header were configured.
	request, err := http.NewRequestWithContext(traced, http.MethodPost, u.url, io.MultiReader(bytes.NewReader(data)))
	if err != nil {
		r.Close()
		return nil, err
	}
	request.ContentLength = int64(len(data))
	fixed := map[string]string{
		"Content-Type": "application/json", "Accept": "text/event-stream", "User-Agent": "spool",
		"X-Spool-User": url.PathEscape(req.User), "X-Spool-Tenant": url.PathEscape(req.Tenant),
	}
	for _, layer := range []map[string]string{fixed, headers, req.Headers, u.endpoint.Headers} {
		for name, value := range layer {
			if value != "" {
				request.Header.Set(name, value)
			}
		}
	}
	answer, err := u.endpoint.Client.Do(request) //nolint:bodyclose // Response.Close does
	if err != nil {
		defer r.Close()
		return nil, r.failure("The agent could not be reached", err)
	}
	r.begin(answer)
	if status := answer.StatusCode; status < 200 || status > 299 {
		defer r.Close()
		detail, _ := io.ReadAll(io.LimitReader(r, 16<<10))
		return nil, &stream.Failure{Reason: reasonForStatus(status), Cause: fmt.Errorf("status %d%s", status, errorCodes(string(detail)))}
	}
	// An HTTP/2 connection also carries other replies, whose first tokens must not wait.
	if req.Pacer != nil && answer.ProtoMajor == 1 {
		r.pacer = req.Pacer
		pace(conn, req.Pacer)
	}
	return r, nil
}

// Bearer returns the header that carries the endpoint's key as a bearer token, or nil if it has none.
func (u *Upstream) Bearer() map[string]string {
	if u.endpoint.APIKey == "" {
		return nil
	}
	return map[string]string{"Authorization": "Bearer " + u.endpoint.APIKey}
}

func reasonForStatus(status int) string {
	switch {
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return "The agent is busy; try again shortly"
	case status >= 500:
		return "The agent failed"
	}
	return "The agent refused the request"
}
