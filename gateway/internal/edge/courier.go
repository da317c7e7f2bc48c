package edge

import (
	"sync"

	"github.com/spool-chat/spool/stream"
)

// maxKeptScratch is the most bytes that a [Scratch] keeps from one connection to the next.
const maxKeptScratch = 64 << 10

// Couriers write to connections, so that none needs a goroutine or buffers of its own. Each courier works down
// the queue with a spare one ready to run, which takes over if it blocks: so a slow reader holds up nobody.
// The zero value is ready.
type Couriers struct {
	mu          sync.Mutex
	first, last *Outlet
	hasSpare    bool
	scratch     sync.Pool
}

// Scratch is a connection's working memory, for one flush.
type Scratch struct {
	Events          []stream.Event
	Message, Frames []byte
}

// An Outlet is a connection, as couriers know it.
type Outlet struct {
	couriers *Couriers
	flush    func(*Scratch)

	// Guarded by the couriers' lock.
	next        *Outlet
	due, inHand bool
}

// Outlet returns an outlet whose flush writes whatever its connection is due. Calls of flush do not overlap, and may block.
func (c *Couriers) Outlet(flush func(*Scratch)) Outlet { return Outlet{couriers: c, flush: flush} }

// Wake asks for a flush that begins after this call. It does not block.
func (o *Outlet) Wake() {
	c := o.couriers
	c.mu.Lock()
	defer c.mu.Unlock()
	if !o.due && !o.inHand {
		c.enqueue(o)
		c.keepSpare()
	}
	o.due = true
}

func (c *Couriers) enqueue(o *Outlet) {
	if c.first == nil {
		c.first = o
	} else {
		c.last.next = o
	}
	c.last = o
}

func (c *Couriers) keepSpare() {
	if c.first != nil && !c.hasSpare {
		c.hasSpare = true
		go c.work()
	}
}

func (c *Couriers) work() {
	scratch, ok := c.scratch.Get().(*Scratch)
	if !ok {
		scratch = new(Scratch)
	}
	defer c.scratch.Put(scratch)
	for o := c.next(nil); o != nil; o = c.next(o) {
		o.flush(scratch)
		clear(scratch.Events)
		if cap(scratch.Message)+cap(scratch.Frames) > maxKeptScratch {
			*scratch = Scratch{}
		}
	}
}

// next takes back the outlet that a courier has flushed, which is nil if it was the spare, and gives it another if any waits.
func (c *Couriers) next(flushed *Outlet) *Outlet {
	c.mu.Lock()
	defer c.mu.Unlock()
	if flushed == nil {
		c.hasSpare = false
	} else {
		flushed.inHand = false
		if flushed.due {
			c.enqueue(flushed)
		}
	}
	o := c.first
	if o == nil {
		c.last = nil
		return nil
	}
	c.first, o.next, o.due, o.inHand = o.next, nil, false, true
	c.keepSpare()
	return o
}
