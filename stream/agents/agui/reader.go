package agui

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/spool-chat/spool/stream"
	"github.com/spool-chat/spool/stream/agents"
	"github.com/spool-chat/spool/threads"
)

// reader turns events into a reply. It reads on after RUN_FINISHED, since a response may hold several runs.
type reader struct {
	in     *input
	out    *stream.Reply
	blocks *agents.Blocks

	text, reasoning, arguments lane
	// texts are this reply's messages, and foreign the ids of those that speak for someone else.
	texts   []*agents.Block
	foreign map[string]bool
	// calls has those of this reply, and those that it resumes.
	calls map[string]*call
	// state is the last snapshot, unless a patch has followed it.
	state string
	whole bool
}

// lane is where a delta goes if it names no message or call, as all but the first CHUNK event may not.
type lane struct {
	id    string
	block *agents.Block
}

type call struct {
	// block is nil for a call of an earlier reply.
	block           *agents.Block
	name, messageID string
	answered        bool
}

func newReader(req *stream.Request, in *input, out *stream.Reply) *reader {
	r := &reader{in: in, out: out, blocks: agents.NewBlocks(kind, out), foreign: map[string]bool{}, calls: map[string]*call{}}
	for _, part := range agents.ResumedCalls(req.History) {
		r.calls[part.ID] = &call{}
	}
	return r
}

// Skim implements [agents.Skimmer].
func (r *reader) Skim(event string) bool { return r.blocks.Skim(event) }

func (r *reader) Read(event gjson.Result) error {
	var eventType, messageID, callID string
	var delta, timestamp gjson.Result
	event.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "type":
			eventType = value.Str
		case "messageId":
			messageID = value.Str
		case "toolCallId":
			callID = value.Str
		case "delta":
			delta = value
		case "timestamp":
			timestamp = value
		}
		return true
	})
	switch eventType {
	case "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK":
		r.blocks.Extend(r.textBlock(messageID, event), event, delta, timestamp)
	case "REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT", "REASONING_MESSAGE_CHUNK", "THINKING_TEXT_MESSAGE_CONTENT":
		r.blocks.Extend(r.reasoningBlock(messageID), event, delta, timestamp)
	case "THINKING_TEXT_MESSAGE_START":
		r.reasoning = lane{messageID, r.blocks.Begin(threads.Reasoning, messageID)}
	case "TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_CHUNK":
		if callID != "" && callID != r.arguments.id {
			r.arguments = lane{callID, r.call(callID, event.Get("toolCallName").Str, event.Get("parentMessageId").Str).block}
		}
		r.blocks.Extend(r.arguments.block, event, delta, timestamp)
	case "TOOL_CALL_RESULT":
		r.answer(callID, messageID, event)
	case "REASONING_ENCRYPTED_VALUE":
		r.sign(event.Get("subtype").Str, event.Get("entityId").Str, event.Get("encryptedValue").Str)
	case "MESSAGES_SNAPSHOT":
		r.readSnapshot(event.Get("messages").Array())
	case "RUN_STARTED":
		r.whole = false
	case "RUN_FINISHED":
		return r.finish(event)
	case "RUN_ERROR":
		r.readUsage(event)
		return agents.Reported(event)
	default:
		r.readData(eventType, event)
	}
	return nil
}

// textBlock returns nil for a message that is not the assistant's.
func (r *reader) textBlock(id string, event gjson.Result) *agents.Block {
	if id == r.text.id && r.text.block != nil || id == "" && r.text.id != "" {
		return r.text.block
	}
	if role := event.Get("role").Str; role != "" && role != "assistant" {
		r.foreign[id] = true
	}
	if r.text = (lane{id, r.blocks.Find(threads.Text, id)}); r.text.block == nil && !r.foreign[id] {
		r.text.block = r.blocks.Begin(threads.Text, id)
		r.text.block.Label(label{MessageID: id})
		r.texts = append(r.texts, r.text.block)
	}
	return r.text.block
}

func (r *reader) reasoningBlock(id string) *agents.Block {
	if r.reasoning.block == nil || id != "" && id != r.reasoning.id {
		if r.reasoning = (lane{id, r.blocks.Find(threads.Reasoning, id)}); r.reasoning.block == nil {
			r.reasoning.block = r.blocks.Begin(threads.Reasoning, id)
			r.reasoning.block.Label(label{MessageID: id})
		}
	}
	return r.reasoning.block
}

// call returns the call with an id, and begins it if need be.
func (r *reader) call(id, name, messageID string) *call {
	c := r.calls[id]
	if c == nil {
		c = &call{block: r.blocks.BeginCall(id, id, name, false), name: name, messageID: messageID}
		if r.calls[id] = c; messageID != "" {
			c.block.Sign(label{MessageID: messageID})
		}
	}
	return c
}

func (r *reader) answer(callID, messageID string, result gjson.Result) {
	if c := r.calls[callID]; c != nil && c.answered {
		return
	} else if c == nil {
		r.calls[callID] = &call{}
	}
	r.calls[callID].answered = true
	r.blocks.Add(threads.Part{
		Type: threads.ToolResult, CallID: callID, Data: agents.Raw(result.Get("content")), IsError: result.Get("error").Str != "",
		Provider: agents.Signed(kind, object{"label": label{MessageID: messageID}}),
	})
}

func (r *reader) sign(subtype, id, value string) {
	if subtype == "tool-call" {
		if c := r.calls[id]; c != nil && c.block != nil {
			c.block.Sign(label{c.messageID, value})
		}
	} else if block := r.blocks.Find(threads.Text, id); block != nil {
		block.Sign(label{id, value})
	} else {
		r.blocks.Words(threads.Reasoning, id).Sign(label{id, value})
	}
}

func (r *reader) readData(eventType string, event gjson.Result) {
	part := threads.Part{Type: threads.Data}
	switch eventType {
	case "STATE_SNAPSHOT":
		snapshot := event.Get("snapshot")
		if snapshot.Raw == r.state {
			return // LangGraph sends one at every step
		}
		r.state, part.Name, part.Data = snapshot.Raw, StatePart, []byte(snapshot.Raw)
	case "STATE_DELTA":
		r.state, part.Name, part.Data = "", StateDeltaPart, agents.Raw(event.Get("delta"))
	case "ACTIVITY_SNAPSHOT":
		part.Name, part.Data = ActivityPart, agents.JSON(agents.Fields(event, "type", "timestamp", "rawEvent"))
	case "ACTIVITY_DELTA":
		part.Name, part.Data = ActivityDeltaPart, agents.JSON(agents.Fields(event, "type", "timestamp", "rawEvent"))
	case "CUSTOM":
		part.Name, part.Data = event.Get("name").Str, []byte(cmp.Or(event.Get("value").Raw, "null"))
	}
	if part.Name != "" && len(part.Data) > 0 {
		r.blocks.Add(part)
	}
}

func (r *reader) finish(event gjson.Result) error {
	r.readUsage(event)
	if result := agents.Raw(event.Get("result")); result != nil {
		r.blocks.Add(threads.Part{Type: threads.Data, Name: ResultPart, Data: result})
	}
	outcome := event.Get("outcome")
	if outcome.Get("type").Str == "cancelled" {
		return agents.ErrAborted
	}
	for _, interrupt := range outcome.Get("interrupts").Array() {
		request := threads.Part{
			Type: threads.ApprovalRequest, ID: interrupt.Get("id").Str, CallID: interrupt.Get("toolCallId").Str,
			Name: interrupt.Get("reason").Str, Text: interrupt.Get("message").Str,
		}
		if rest := agents.Fields(interrupt, "id", "toolCallId", "reason", "message"); len(rest) > 0 {
			request.Data = agents.JSON(rest)
		}
		r.blocks.Add(request)
	}
	// Many agents never report the results of their own tools, so an unanswered call alone is no pause.
	pending := outcome.Get("pendingToolCallIds").Array()
	for id, c := range r.calls {
		if !c.answered && (r.in.offers(c.name) || slices.ContainsFunc(pending, func(p gjson.Result) bool { return p.Str == id })) {
			r.out.Pause()
		}
	}
	r.whole = true
	return nil
}

func (r *reader) readUsage(event gjson.Result) {
	if usage := agents.CamelCaseUsage(event.Get("usage").Array()...); usage.TotalTokens > 0 {
		r.out.Usage(usage)
	}
}

func (r *reader) End(bool) error { return agents.CutUnless(r.whole) }
