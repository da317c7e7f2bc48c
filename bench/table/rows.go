package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spool-chat/spool/bench/internal/load"
)

var (
	cpuPerDelivery = metric{"cpu", "CPU for each token delivered", "µs"}
	medianDelay    = metric{"p50", "delay, median", "ms"}
	tailDelay      = metric{"p99", "delay, 99th percentile", "ms"}
	firstToken     = metric{"first", "request to first token, median", "ms"}
	peakMemory     = metric{"peak", "peak memory", "MiB"}
	idleMemory     = metric{"idle", "memory for each idle connection", "KiB"}
	mostReplies    = metric{"replies", "most replies at 50 tokens/s", ""}
	catchUp        = metric{"catch-up", "time until all have caught up", "s"}
	agentLag       = metric{"agent-lag", "longest that the agent was behind", "ms"}
)

func atMost(figure float64) target { return target{limit: figure} }
func times(ratio float64) target   { return target{limit: ratio, ratio: true} }

// shape returns a load whose replies last for a share of the chosen duration.
func (b *bench) shape(replies, rate int, share float64) shape {
	length := time.Duration(share * float64(b.duration))
	return shape{replies: replies, ramp: length / 4, Script: load.Script{Tokens: int(length.Seconds() * float64(rate)), Rate: rate}}
}

func (s shape) name() string { return fmt.Sprintf("%dx%d", s.replies, s.Rate) }

// rows returns the table in groups. A group's rows share their trials, which are interleaved.
func (b *bench) rows() [][]row {
	usual, fast := b.shape(300, 50, 1), b.shape(100, 250, 0.5)
	usual.probes = 21
	first := row{"first-token", firstToken, trial{system: spoolSQLite, shape: usual}, trial{system: centrifugeMemory, shape: usual}, atMost(5)}
	return [][]row{
		slices.Concat(tokenRows(usual), []row{first, aiSDKRow(usual)}),
		slices.Concat(tokenRows(fast), translationRows(fast)),
		{aiSDKRow(b.shape(100, 250, 0.25))}, // shorter, since the AI SDK falls far behind
		{versusMemory("median-quiet", medianDelay, trial{shape: b.shape(5, 50, 0.5)}, atMost(2))},
		deviceRows(b.shape(300, 50, 1)),
		{
			versusMemory("idle-ws", idleMemory, trial{work: idling, socket: true}, times(0.7)),
			versusMemory("idle-sse", idleMemory, trial{work: idling}, target{}),
		},
		{versusMemory("memory-1000x50", peakMemory, trial{shape: b.shape(1000, 50, 1)}, times(0.6))},
		{versusMemory("reconnect", catchUp, trial{work: reconnecting, socket: true}, atMost(3))},
		capacityRows(),
	}
}

// versusMemory has Spool on SQLite and Centrifuge in memory do the same work.
func versusMemory(name string, m metric, work trial, goal target) row {
	return row{name, m, work.on(spoolSQLite), work.on(centrifugeMemory), goal}
}

func versusRedis(name string, m metric, work trial, goal target) row {
	return row{name, m, work.on(spoolRedis), work.on(centrifugeRedis), goal}
}

func tokenRows(s shape) (rows []row) {
	for _, store := range []struct {
		name   string
		versus func(string, metric, trial, target) row
		cpu    target
	}{{"sqlite", versusMemory, times(0.5)}, {"redis", versusRedis, times(0.33)}} {
		for _, transport := range []string{"sse", "ws"} {
			work, suffix := trial{shape: s, socket: transport == "ws"}, "-"+store.name+"-"+transport+"-"+s.name()
			rows = append(rows,
				store.versus("cpu"+suffix, cpuPerDelivery, work, store.cpu),
				store.versus("p99"+suffix, tailDelay, work, atMost(50)))
		}
	}
	work := trial{shape: s}
	return append(rows,
		versusMemory("median-"+s.name(), medianDelay, work, target{}),
		row{"nginx-" + s.name(), cpuPerDelivery, work.on(spoolSQLite), work.on(nginx), target{limit: 1, ratio: true, stretch: true}})
}

// aiSDKRow has Spool on Redis, as the AI SDK's resumable streams are.
func aiSDKRow(s shape) row {
	return row{"ai-sdk-" + s.name(), cpuPerDelivery, trial{system: spoolRedis, shape: s}, trial{system: aiSDK, shape: s}, times(0.1)}
}

func translationRows(s shape) (rows []row) {
	native := trial{system: spoolSQLite, shape: s}
	for _, kind := range load.AgentKinds()[1:] {
		rows = append(rows, row{"agent-" + kind, cpuPerDelivery, trial{system: spoolSQLite, shape: s, agent: kind}, native, times(1.3)})
	}
	return append(rows,
		row{"dialect-ai-sdk", cpuPerDelivery, trial{system: spoolSQLite, shape: s, dialect: load.AISDKDialect}, native, times(1.3)},
		row{"dialect-ag-ui", cpuPerDelivery, trial{system: spoolSQLite, shape: s, dialect: load.AGUIDialect}, native, times(1.3)})
}

func deviceRows(s shape) []row {
	return []row{
		versusMemory("devices-same-node", cpuPerDelivery, trial{shape: s, socket: true, viewers: 2}, times(0.5)),
		versusRedis("devices-other-node", cpuPerDelivery, trial{shape: s, socket: true, viewers: 2, secondNode: true}, times(0.5)),
		{"viewer-other-node", tailDelay, trial{system: spoolRedis, shape: s, socket: true, viewers: 1, secondNode: true}, trial{}, atMost(60)},
	}
}

func capacityRows() []row {
	work := trial{work: searching}
	return []row{
		versusRedis("most-replies-redis", mostReplies, work, target{limit: 1.5, ratio: true, atLeast: true}),
		versusMemory("most-replies-sqlite", mostReplies, work, target{}),
	}
}
