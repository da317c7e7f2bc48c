package gateway

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/spool-chat/spool/gateway/internal/edge"
)

const (
	// The library reads large messages past its buffer.
	socketReadBuffer = 256
	// socketWriteBuffer holds the largest control frame, so that the library writes each in one piece.
	socketWriteBuffer = 128

	// The first byte of a whole frame of each kind.
	textFrame, closeFrame = 0x81, 0x88
)

// socketConn lies under a WebSocket. The library writes control frames to it, and the socket its messages:
// the library would make a system call for each, and take two locks that cost a tenth of one.
type socketConn struct {
	net.Conn
	timeout time.Duration

	mu       sync.Mutex
	deadline edge.Deadline
	closing  bool
}

// appendFrame appends a text message as a server sends it, which is unmasked.
func appendFrame(b, message []byte) []byte {
	switch size := len(message); {
	case size < 126:
		b = append(b, textFrame, byte(size))
	case size <= math.MaxUint16:
		b = binary.BigEndian.AppendUint16(append(b, textFrame, 126), uint16(size))
	default:
		b = binary.BigEndian.AppendUint64(append(b, textFrame, 127), uint64(size))
	}
	return append(b, message...)
}

// Write takes whole frames. It drops the messages that would follow a close frame, which the protocol forbids.
func (c *socketConn) Write(frames []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(frames) == 0 || c.closing && frames[0] == textFrame {
		return len(frames), nil
	}
	c.closing = c.closing || frames[0] == closeFrame
	return len(frames), c.deadline.Write(frames, c.timeout, c.SetWriteDeadline, c.Conn.Write)
}

// hijacker gives the library a socketConn, and lets net/http's larger buffers go.
type hijacker struct {
	http.ResponseWriter
	conn *socketConn
}

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.conn.Conn = conn
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	reader := bufio.NewReaderSize(bytes.NewReader(early), max(socketReadBuffer, len(early)))
	_, _ = reader.Peek(len(early)) // the library takes over only what is in the buffer
	return h.conn, bufio.NewReadWriter(reader, bufio.NewWriterSize(h.conn, socketWriteBuffer)), nil
}
