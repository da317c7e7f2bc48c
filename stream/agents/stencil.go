package agents

import (
	"strings"

	"github.com/tidwall/gjson"
)

// A Stencil is an event with its delta cut out. Most events are the one before with another delta,
// and seeing that is several times cheaper than parsing them. The zero value matches nothing.
type Stencil struct {
	before, after string
	// end follows the padding, if there is any.
	end string
}

// NewStencil cuts a string out of the event that [gjson.Result.ForEach] found it in. padding, if it is
// a later string of the event, may differ too.
func NewStencil(event, delta, padding gjson.Result) Stencil {
	at := delta.Index - event.Index
	s := Stencil{before: event.Raw[:at], after: event.Raw[at+len(delta.Raw):]}
	if at = padding.Index - delta.Index - len(delta.Raw); padding.Type == gjson.String && at > 0 {
		s.after, s.end = s.after[:at], s.after[at+len(padding.Raw):]
	}
	return s
}

// Match returns the delta of an event that fits the stencil, and so is valid JSON. The delta is not empty.
func (s *Stencil) Match(event string) (delta gjson.Result, ok bool) {
	rest, ok := strings.CutPrefix(event, s.before)
	if !ok || s.before == "" {
		return delta, false
	}
	delta, rest, ok = cutString(rest, s.after)
	if ok && s.end != "" {
		_, rest, ok = cutString(rest, s.end)
	}
	return delta, ok && rest == "" && delta.Str != ""
}

// cutString cuts a JSON string, and then next, from the start of text.
func cutString(text, next string) (value gjson.Result, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		return value, "", false
	}
	value = gjson.Parse(text)
	rest, ok = strings.CutPrefix(text[len(value.Raw):], next)
	return value, rest, ok && gjson.Valid(value.Raw)
}
