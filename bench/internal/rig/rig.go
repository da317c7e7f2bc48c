package rig

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spool-chat/spool/bench/internal/load"
)

// Tools says where the programs are.
type Tools struct {
	// Dir is where scripts/bench has put what it built and installed.
	Dir string
	// Spool is the binary under test, if not the one in Dir.
	Spool string
}

// Flags declares the flags that set the fields.
func (t *Tools) Flags() {
	flag.StringVar(&t.Dir, "tools", "", "the `folder` of built programs and cached data; scripts/bench sets it")
	flag.Func("spool", "the Spool `binary` to measure (default a fresh build)", func(path string) (err error) {
		t.Spool, err = filepath.Abs(path)
		return err
	})
}

// A Rig is an agent, the servers started around it, and their scratch folder.
type Rig struct {
	Agent *load.Agent
	Dir   string

	tools     Tools
	processes []*Process
}

// New returns a rig with no servers yet.
func New(tools Tools) (*Rig, error) {
	dir, err := os.MkdirTemp("", "rig-")
	if err != nil {
		return nil, err
	}
	agent, err := load.StartAgent()
	return &Rig{Agent: agent, Dir: dir, tools: tools}, err
}

// Close kills the servers and removes their files.
func (r *Rig) Close() {
	for _, p := range slices.Backward(r.processes) {
		p.end(syscall.SIGKILL)
	}
	r.Agent.Close()
	_ = os.RemoveAll(r.Dir)
}

// CPU returns the CPU time of all of the servers together.
func (r *Rig) CPU() (total time.Duration, err error) {
	for _, p := range r.processes {
		used, err := p.CPU()
		if err != nil {
			return 0, err
		}
		total += used
	}
	return total, nil
}

func (r *Rig) agentURL(kind string) string { return "http://" + r.Agent.Address + "/" + kind }

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Redis starts a Redis that keeps nothing on disk.
func (r *Rig) Redis() (*Process, error) {
	return r.start(listens, func(address string) *exec.Cmd {
		return exec.Command("redis-server", "--bind", "127.0.0.1", "--port", port(address), "--save", "")
	})
}

// OnRedis returns the settings that put Spool's threads and journal in a Redis.
func OnRedis(redis *Process) []string {
	return []string{"SPOOL_THREAD__TYPE=redis", "SPOOL_THREAD__REDIS__URL=redis://" + redis.Address}
}

// Spool starts Spool with a default agent of the given kind, and one named for each kind. Its settings are the
// defaults, but for those in the YAML of config and in variables, which are SPOOL_… assignments.
func (r *Rig) Spool(kind, config string, variables ...string) (*Process, error) {
	path := filepath.Join(r.Dir, "config.yaml")
	agent := func(name, kind string) string {
		return fmt.Sprintf("- {name: %s, type: %s, url: %q, model: bench}\n", name, kind, r.agentURL(kind))
	}
	config += "\nagents:\n" + agent("default", kind)
	for _, kind := range load.AgentKinds() {
		config += agent(kind, kind)
	}
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, err
	}
	binary := r.tools.Spool
	if binary == "" {
		binary = filepath.Join(r.tools.Dir, "spool")
	}
	healthy := func(address string) bool {
		ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
		defer cancel()
		_, err := Fetch(ctx, "http://"+address+"/health", "")
		return err == nil
	}
	return r.start(healthy, func(address string) *exec.Cmd {
		command := exec.Command(binary, "serve", "--config", path, "--listen", address)
		command.Env = append(Environment(), variables...)
		return command
	})
}

// Environment returns this process's variables, less those that could point Spool at a real store or agent.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SPOOL_") })
}

// Centrifuge starts the Centrifuge relay, on redis or, if that is nil, in memory.
func (r *Rig) Centrifuge(redis *Process) (*Process, error) {
	return r.start(listens, func(address string) *exec.Cmd {
		arguments := []string{"-listen", address, "-agent", r.agentURL("openai")}
		if redis != nil {
			arguments = append(arguments, "-redis", redis.Address)
		}
		return exec.Command(filepath.Join(r.tools.Dir, "centrifuge"), arguments...)
	})
}

// AISDK starts the AI SDK with resumable-stream.
func (r *Rig) AISDK(redis *Process) (*Process, error) {
	return r.start(listens, func(address string) *exec.Cmd {
		command := exec.Command("node", filepath.Join(r.tools.Dir, "aisdk", "server.js"), port(address), r.agentURL("openai"))
		command.Env = append(os.Environ(), "NODE_ENV=production", "REDIS_URL=redis://"+redis.Address)
		return command
	})
}

// nginxConfig has it pass bytes through with no parsing and no storage: the floor for one write a token.
const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr;
events { worker_connections 8192; }
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen %s backlog=4096;
        location / { proxy_pass %s/; proxy_http_version 1.1; proxy_buffering off; }
    }
}`

// Nginx starts nginx as an unbuffered proxy to the agent.
func (r *Rig) Nginx() (*Process, error) {
	return r.start(listens, func(address string) *exec.Cmd {
		path := filepath.Join(r.Dir, "nginx.conf")
		_ = os.WriteFile(path, fmt.Appendf(nil, nginxConfig, address, r.agentURL("openai")), 0o600) // nginx reports a missing file
		return exec.Command("nginx", "-p", r.Dir, "-c", path)
	})
}
