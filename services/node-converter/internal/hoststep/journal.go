package hoststep

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"time"

	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

const journalFormat = 1

// The journal is written before whatever it describes. It holds no list of
// finished steps: the node can be brought to any setup from wherever it stands.
type journal struct {
	Format int    `json:"format"`
	Layout string `json:"layout,omitempty"`
	// KubeadmConfPath is the hint by which Layout was found.
	KubeadmConfPath string `json:"kubeadmConfPath,omitempty"`
	// Current was proven last, and is what a failed change goes back to.
	Current setup            `json:"current"`
	Change  *change          `json:"change,omitempty"`
	Last    *hostwork.Report `json:"last,omitempty"`
	Claims  claims           `json:"claims"`

	RedirectedAt time.Time `json:"redirectedAt,omitzero"`
	BypassedAt   time.Time `json:"bypassedAt,omitzero"`
}

// A change is an order that has begun and not ended.
type change struct {
	Order  hostwork.Order `json:"order"`
	Target setup          `json:"target"`
	Tries  int            `json:"tries"`
	// Once Failure is set, the only way is back.
	Failure *failure `json:"failure,omitempty"`
}

// A setup is all that Handover keeps on a node. The zero setup is the node as it was found.
type setup struct {
	Revision string    `json:"revision,omitempty"`
	Hub      *hub      `json:"hub,omitempty"`
	Redirect *redirect `json:"redirect,omitempty"`
}

type hub struct {
	Launcher hostwork.Launcher `json:"launcher"`
	Stamp    string            `json:"stamp"`
	Files    []file            `json:"files"`
	Program  *program          `json:"program,omitempty"`
	Folders  []string          `json:"folders"`

	ReadyURL   string   `json:"readyURL"`
	MetricsURL string   `json:"metricsURL"`
	ProxyURL   string   `json:"proxyURL"`
	Listeners  []string `json:"listeners"`
}

type redirect struct {
	Stamp string `json:"stamp"`
	// Command is the kubelet's own, which DropIn repeats.
	Command    string `json:"command"`
	Kubeconfig file   `json:"kubeconfig"`
	DropIn     file   `json:"dropIn"`
}

// A file has Content, or is a Link.
type file struct {
	Path    string `json:"path"`
	Content string `json:"content,omitempty"`
	Link    string `json:"link,omitempty"`
}

type program struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

func (s setup) state() hostwork.State {
	switch {
	case s.Redirect != nil:
		return hostwork.Converted
	case s.Hub != nil:
		return hostwork.Bypassed
	default:
		return hostwork.Plain
	}
}

// paths lists the setup's files, other than those inside its folders.
func (s setup) paths() (paths []string) {
	if s.Hub != nil {
		for _, f := range s.Hub.Files {
			paths = append(paths, f.Path)
		}
		if s.Hub.Program != nil {
			paths = append(paths, s.Hub.Program.Path)
		}
	}
	if s.Redirect != nil {
		paths = append(paths, s.Redirect.DropIn.Path)
	}
	return paths
}

func (s setup) folders() []string {
	if s.Hub == nil {
		return nil
	}
	return s.Hub.Folders
}

func readJournal(m hostmachine.Machine) (journal, error) {
	content, err := m.Read(journalPath)
	if errors.Is(err, fs.ErrNotExist) {
		if m.Exists(dropInPath) {
			return journal{}, fail(hostwork.UnreadableJournal, "%s is there but %s is not; revert the node by hand, as docs/openyurt-nodes.md describes", dropInPath, journalPath)
		}
		return journal{Format: journalFormat}, nil
	}
	var j journal
	if err == nil {
		err = json.Unmarshal(content, &j)
	}
	switch {
	case j.Format > journalFormat:
		return journal{}, fail(hostwork.UnreadableJournal, "%s has format %d, and this Handover reads %d; use the release that wrote it", journalPath, j.Format, journalFormat)
	case err == nil && j.Format != journalFormat:
		err = errors.New("it has no format")
	}
	if err != nil {
		return journal{}, fail(hostwork.UnreadableJournal, "cannot read %s: %v; revert the node by hand, as docs/openyurt-nodes.md describes", journalPath, err)
	}
	return j, nil
}

func (s *step) save() error {
	content, err := json.MarshalIndent(s.journal, "", "  ")
	if err != nil {
		return err
	}
	return s.machine.Write(journalPath, bytes.NewReader(content), 0o600)
}
