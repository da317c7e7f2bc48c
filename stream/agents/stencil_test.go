package agents_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "github.com/spool-chat/spool/e2e/harness"
	"github.com/spool-chat/spool/stream/agents"
	"github.com/spool-chat/spool/threads"
)

// chunkShapes each have a place for a delta, and one for another value.
var chunkShapes = []string{
	`{"choices":[{"delta":{"content":%s}}],"id":%s}`,
	`{"choices":[{"delta":{"content":%s}}],"obfuscation":%s}`,
	`{"obfuscation":%[2]s,"choices":[{"delta":{"content":%[1]s}}]}`,
	`  { "choices" : [ { "delta" : { "reasoning" : %s } } ] , "obfuscation" : %s }`,
	`{"choices":[{"delta":{"reasoning_content":%s,"content":%s}}]}`,
	`{"choices":[{"delta":{"content":%s,"refusal":%s}}]}`,
	`{"choices":[{"delta":{"content":%s}},{"delta":{"content":%s}}]}`,
	`{"choices":[{"message":{"content":%s}}],"id":%s}`,
	`{"choices":[{"index":1,"delta":{"content":%s}},{"message":{"content":%s}}]}`,
	`{"choices":[{"delta":{"content":%s,"tool_calls":[{"id":"c","function":{"name":"f","arguments":%s}}]}}]}`,
	`{"choices":[{"delta":{"reasoning":%s,"reasoning_details":[{"type":"t","text":%s,"signature":"s"}]}}]}`,
	`{"choices":[{"delta":{"reasoning":%s,"content":[{"text":%s}]}}]}`,
	`{"choices":[{"delta":{"content":%s,"annotations":[{"url_citation":{"url":%s}}]}}],"usage":{"prompt_tokens":1}}`,
}

// readsAlike checks that chunks give the same reply as when each begins differently, so that none fits a stencil.
func readsAlike(t *testing.T, chunks []string) {
	var alike, distinct string
	for i, chunk := range chunks {
		alike += events(strings.Replace(chunk, "{", `{"n":0,`, 1))
		distinct += events(strings.Replace(chunk, "{", fmt.Sprintf(`{"n":%d,`, i), 1))
	}
	read := func(body string) threads.Turn {
		reply, _ := openAIFormat.ask(t, canned(body+openAIFormat.tail).endpoint())
		return reply
	}
	h.Equal(t, "the reply to\n"+alike, read(alike), read(distinct))
}

func TestSkimmedChunksReadAsParsedOnes(t *testing.T) {
	values := []string{`"a"`, `"b c"`, `""`, `"\""`, `"\\"`, `"\ud83d"`, `"\ude00"`, `null`, `"a","content":"b"`, `"a" `}
	broken := []string{`"a`, `"\x"`, "\"\t\"", `"a""`}
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		var chunks []string
		shape, other := chunkShapes[r.IntN(len(chunkShapes))], values[0]
		for range 12 {
			if r.IntN(4) == 0 {
				shape = chunkShapes[r.IntN(len(chunkShapes))]
			}
			if r.IntN(3) == 0 {
				other = values[r.IntN(len(values))]
			}
			chunks = append(chunks, fmt.Sprintf(shape, values[r.IntN(len(values))], other))
		}
		bad := broken[r.IntN(len(broken))]
		readsAlike(t, append(chunks, []string{fmt.Sprintf(shape, bad, other), fmt.Sprintf(shape, `"a"`, bad)}[r.IntN(2)]))
	}
}

func FuzzSkimmedChunks(f *testing.F) {
	for i := range chunkShapes {
		f.Add(uint8(i), `"a"`, `"b"`, `"\n"`)
	}
	f.Fuzz(func(t *testing.T, shape uint8, first, second, other string) {
		if strings.ContainsAny(first+second+other, "\r\n") || strings.Contains(first+second+other, "tool_calls") {
			t.Skip("a line break would frame other events, and a call without an id gets a random one")
		}
		chunk := func(delta, other string) string {
			return fmt.Sprintf(chunkShapes[int(shape)%len(chunkShapes)], delta, other)
		}
		readsAlike(t, []string{chunk(first, `"x"`), chunk(second, `"x"`), chunk(first, other), chunk(second, other)})
	})
}

func TestAStencilFitsOtherDeltasAndPadding(t *testing.T) {
	event := gjson.Parse(`{"id":1,"delta":"a","pad":"x"}`)
	stencil := agents.NewStencil(event, event.Get("delta"), event.Get("pad"))
	delta, fits := stencil.Match(`{"id":1,"delta":"b\n","pad":"yyy"}`)
	h.Equal(t, "the delta and whether it fits", []any{delta.Str, fits}, []any{"b\n", true})
}
