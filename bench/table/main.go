// Command table runs Spool and its peers side by side, and prints how they compare against Spool's targets.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spool-chat/spool/bench/internal/rig"
)

// bench is one invocation's settings, and what its trials keep between rounds.
type bench struct {
	tools    rig.Tools
	profiler rig.Profiler
	rounds   int
	duration time.Duration

	// rungs holds where each system's last search for its capacity ended.
	rungs map[system]int
	// idleStore is a folder with a database of the threads that idle clients follow.
	idleStore string
}

func main() {
	log.SetFlags(0)
	b := &bench{rungs: map[system]int{}}
	b.tools.Flags()
	b.profiler.Flags()
	flag.IntVar(&b.rounds, "rounds", 3, "the `number` of runs that each figure is the median of")
	flag.DurationVar(&b.duration, "duration", 8*time.Second, "the length of a reply at 50 tokens/s; other replies scale with it")
	patterns := flag.String("rows", "*", "the rows to run: a `list` of names, with commas, in which * matches anything")
	list := flag.Bool("list", false, "name the rows and run nothing")
	flag.Parse()
	if err := b.run(*patterns, *list); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(patterns string, list bool) error {
	if b.rounds < 1 || b.duration < 2*time.Second || flag.NArg() > 0 {
		return errors.New("expected only flags, with -rounds at least 1 and -duration at least 2s")
	}
	groups, err := choose(b.rows(), strings.Split(patterns, ","))
	if err != nil {
		return err
	}
	if list {
		for _, r := range slices.Concat(groups...) {
			fmt.Printf("%-34s %s\n", r.name, r.metric.label)
		}
		return nil
	}
	defer func() { _ = os.RemoveAll(b.idleStore) }()
	began, complete := time.Now(), true
	fmt.Println("| Row | Measure | Spool | Against | Its figure | Ratio | Target | Result |\n|---|---|--:|---|--:|--:|---|---|")
	for _, group := range groups {
		complete = b.runGroup(group) && complete
	}
	fmt.Printf("\nMedians of %d, with replies of %v, in %v.\n", b.rounds, b.duration, time.Since(began).Round(time.Second))
	if !complete {
		return errors.New("some runs failed")
	}
	return nil
}

func choose(groups [][]row, patterns []string) ([][]row, error) {
	matches := func(pattern string, r row) bool {
		matched, _ := path.Match(pattern, r.name)
		return matched
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(slices.Concat(groups...), func(r row) bool { return matches(pattern, r) }) {
			return nil, fmt.Errorf("no row matches %q; -list names them", pattern)
		}
	}
	for i := range groups {
		groups[i] = slices.DeleteFunc(groups[i], func(r row) bool {
			return !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, r) })
		})
	}
	return groups, nil
}

// runGroup runs each trial that the rows need once a round, so that a change in the machine's speed falls on all alike.
// It prints each row once its trials are over, and reports whether all succeeded.
func (b *bench) runGroup(rows []row) (complete bool) {
	var trials []trial
	for _, r := range rows {
		for _, t := range r.trials() {
			if !slices.Contains(trials, t) {
				trials = append(trials, t)
			}
		}
	}
	results, complete := results{}, true
	for round := range b.rounds {
		for _, t := range trials {
			figures, err := b.try(t)
			results[t] = append(results[t], figures)
			if err != nil {
				complete = false
				log.Printf("  %d/%d %v FAILED: %v", round+1, b.rounds, t, err)
			} else {
				log.Printf("  %d/%d %v: %v", round+1, b.rounds, t, figures)
			}
			for len(rows) > 0 && !slices.ContainsFunc(rows[0].trials(), func(t trial) bool { return len(results[t]) < b.rounds }) {
				fmt.Println(rows[0].format(results))
				rows = rows[1:]
			}
		}
	}
	return complete
}
