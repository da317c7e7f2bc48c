package gateway_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	h "github.com/spool-chat/spool/e2e/harness"
	"github.com/spool-chat/spool/gateway"
)

const feedPath = "/api/v1/events?user_id=ann"

// eachWay runs a test with streams that net/http writes, and with streams that have taken over their connections.
func eachWay(t *testing.T, options gateway.Options, test func(*testing.T, *gateway.Gateway, h.Client)) {
	for name, detach := range map[string]bool{"attached": false, "detached": true} {
		t.Run(name, func(t *testing.T) {
			options.Open, options.DetachStreams = gateway.OpenLocally, detach
			spool, url := startDemo(t, options)
			test(t, spool, h.Client{T: t, URL: url})
		})
	}
}

// request writes a request as it stands, and returns the answer with its connection.
func request(t *testing.T, client h.Client, method, path, rest string) (*http.Response, net.Conn) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(client.URL, "http://"))
	h.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	h.Must(t, conn.SetDeadline(time.Now().Add(h.Patience)))
	_, err = fmt.Fprintf(conn, "%s %s %s", method, path, rest)
	h.Must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	h.Must(t, err)
	h.Equal(t, "status", response.StatusCode, http.StatusOK)
	return response, conn
}

const plainRequest = "HTTP/1.1\r\nHost: localhost\r\n\r\n"

func TestAStreamEndsItsBodyProperly(t *testing.T) {
	eachWay(t, gateway.Options{}, func(t *testing.T, spool *gateway.Gateway, client h.Client) {
		for _, version := range []string{"HTTP/1.1", "HTTP/1.0"} {
			const body = `{"session_id":"s","user_id":"ann","prompt":"echo one two three"}`
			response, _ := request(t, client, http.MethodPost, "/api/v1/chat", fmt.Sprintf( //nolint:bodyclose // its connection is closed
				"%s\r\nHost: localhost\r\nAccept: text/event-stream\r\nContent-Length: %d\r\n\r\n%s", version, len(body), body))
			events, err := io.ReadAll(response.Body)
			h.Must(t, err)
			for line := range strings.Lines(string(events)) {
				if line != "\n" && !strings.HasPrefix(line, "id: ") && !strings.HasPrefix(line, "data: {") {
					t.Errorf("%s has the line %q", version, line)
				}
			}
			h.Equal(t, "the reply completed", strings.Contains(string(events), `"status":"completed"`), true)
		}
		h.Eventually(t, "the streams are no longer counted", func() bool { return spool.Connections() == 0 })
	})
}

func TestAClientThatLeavesASilentStreamFreesItsPlace(t *testing.T) {
	eachWay(t, gateway.Options{Heartbeat: time.Hour}, func(t *testing.T, spool *gateway.Gateway, client h.Client) {
		for _, method := range []string{http.MethodGet, http.MethodHead} {
			_, conn := request(t, client, method, feedPath, plainRequest) //nolint:bodyclose // its connection is closed
			h.Equal(t, "connections", spool.Connections(), 1)
			h.Must(t, conn.Close())
			h.Eventually(t, "the stream is no longer counted", func() bool { return spool.Connections() == 0 })
		}
	})
}

func TestStreamsBeatUntilTheyAreToldToMove(t *testing.T) {
	eachWay(t, gateway.Options{Heartbeat: time.Millisecond}, func(t *testing.T, spool *gateway.Gateway, client h.Client) {
		response, _ := request(t, client, http.MethodGet, feedPath, plainRequest) //nolint:bodyclose // its connection is closed
		lines := bufio.NewReader(response.Body)
		for beats := 0; beats < 3; {
			line, err := lines.ReadString('\n')
			h.Must(t, err)
			beats += strings.Count(line, ": heartbeat")
		}
		spool.Close()
		h.Equal(t, "connections once Close has returned", spool.Connections(), 0)
		rest, err := io.ReadAll(lines)
		h.Must(t, err)
		h.Equal(t, "the client was told", strings.Contains(string(rest), `"code":"shutting_down"`), true)
	})
}

// brittle is middleware that hides the connection, and panics when it has been flushed often enough.
type brittle struct {
	http.ResponseWriter
	flushes int
}

func (b *brittle) Flush() {
	b.ResponseWriter.(http.Flusher).Flush()
	if b.flushes--; b.flushes == 0 {
		panic("middleware")
	}
}

func TestStreamsBehindMiddleware(t *testing.T) {
	for name, c := range map[string]struct {
		flushes   int
		heartbeat time.Duration
	}{"that panics at once": {1, time.Hour}, "that panics later": {3, time.Millisecond}, "when the client leaves": {-1, time.Hour}} {
		t.Run(name, func(t *testing.T) {
			options := gateway.Options{Open: gateway.OpenLocally, DetachStreams: true, Heartbeat: c.heartbeat}
			spool, url := startDemo(t, options, func(w http.ResponseWriter) http.ResponseWriter { return &brittle{w, c.flushes} })
			response, conn := request(t, h.Client{URL: url}, http.MethodGet, feedPath, plainRequest) //nolint:bodyclose // its connection is closed
			if c.flushes < 0 {
				h.Must(t, conn.Close())
			} else if _, err := io.ReadAll(response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("the body ended with %v", err)
			}
			h.Eventually(t, "the stream is no longer counted", func() bool { return spool.Connections() == 0 })
		})
	}
}
