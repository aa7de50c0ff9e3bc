package valkey

import (
	"context"
	"fmt"
	"slices"

	"github.com/valkey-io/valkey-go"
)

// server is a pod that answered, and what it said.
type server struct {
	*conn
	// node is its own line of CLUSTER NODES, which is the truth about it. Other servers hear of changes late.
	node
	info
	// peers are the other lines.
	peers []node
	// atomic means that it has CLUSTER MIGRATESLOTS, and jobs are those that it remembers, newest first.
	atomic bool
	jobs   []job
}

// job is an atomic slot migration.
type job struct {
	export         bool
	target         string
	state, message string
}

func (j job) active() bool {
	return j.state != "success" && j.state != "failed" && j.state != "cancelled"
}

func (s *server) name() string { return s.pod.Name }

func (s *server) regular() bool { return !s.pod.Idle }

// peer returns what s believes of the node with that id.
func (s *server) peer(id string) (node, bool) {
	if i := slices.IndexFunc(s.peers, func(n node) bool { return n.id == id }); i >= 0 {
		return s.peers[i], true
	}
	return node{}, false
}

func (s *server) knows(id string) bool {
	_, known := s.peer(id)
	return known
}

func (s *server) migrating() bool { return slices.ContainsFunc(s.jobs, job.active) }

// inspect asks a server about itself.
func (c *conn) inspect(ctx context.Context) (*server, error) {
	s := &server{conn: c}

	// Jobs come first: once one is seen to have ended, the slots read after it show its outcome.
	replies, err := c.pipeline(ctx, command{"CLUSTER", "GETSLOTMIGRATIONS"})
	switch {
	case refused(err, "unknown subcommand"):
	case err != nil:
		return nil, err
	default:
		s.atomic = true
		if s.jobs, err = parseJobs(replies[0]); err != nil {
			return nil, fmt.Errorf("reading the slot migrations of %s: %w", c.pod.Name, err)
		}
	}

	texts, err := c.texts(ctx, command{"CLUSTER", "NODES"}, command{"CLUSTER", "INFO"}, command{"INFO"})
	if err != nil {
		return nil, err
	}
	if s.node, s.peers, err = parseNodes(texts[0]); err == nil {
		s.info, err = parseInfo(texts[1] + "\n" + texts[2])
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.pod.Name, err)
	}
	return s, nil
}

func (c *conn) texts(ctx context.Context, commands ...command) ([]string, error) {
	replies, err := c.pipeline(ctx, commands...)
	if err != nil {
		return nil, err
	}
	texts := make([]string, len(replies))
	for i := range replies {
		if texts[i], err = replies[i].ToString(); err != nil {
			return nil, fmt.Errorf("reading %s of %s: %w", commands[i].name(), c.pod.Name, err)
		}
	}
	return texts, nil
}

func parseJobs(reply valkey.ValkeyMessage) ([]job, error) {
	entries, err := reply.ToArray()
	if err != nil {
		return nil, err
	}
	jobs := make([]job, len(entries))
	for i := range entries {
		fields, err := entries[i].AsStrMap()
		if err != nil {
			return nil, err
		}
		jobs[i] = job{
			export: fields["operation"] == "EXPORT", target: fields["target_node"],
			state: fields["state"], message: fields["message"],
		}
	}
	return jobs, nil
}
