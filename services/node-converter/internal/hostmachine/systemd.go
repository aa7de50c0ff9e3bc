package hostmachine

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"
)

// Systemctl gives systemd a command.
func (m Machine) Systemctl(ctx context.Context, args ...string) error {
	_, err := m.Run(ctx, "systemctl", args...)
	return err
}

// A Unit is a service as systemd has it loaded.
type Unit struct {
	Loaded bool
	// Idle means that it neither runs nor is about to.
	Idle     bool
	PID      int
	Restarts int
	// Files are the unit's own and then its drop-ins, in the order in which they apply.
	Files []string
}

// Unit asks systemd about a service.
func (m Machine) Unit(ctx context.Context, name string) (Unit, error) {
	output, err := m.Run(ctx, "systemctl", "show", name, "--property=LoadState,ActiveState,MainPID,NRestarts,FragmentPath,DropInPaths")
	if err != nil {
		return Unit{}, err
	}
	properties := map[string]string{}
	for line := range strings.Lines(output) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[key] = value
	}
	unit := Unit{
		Loaded: properties["LoadState"] == "loaded",
		Idle:   properties["ActiveState"] == "inactive" || properties["ActiveState"] == "failed",
		Files:  strings.Fields(properties["FragmentPath"] + " " + properties["DropInPaths"]),
	}
	unit.PID, _ = strconv.Atoi(properties["MainPID"])
	unit.Restarts, _ = strconv.Atoi(properties["NRestarts"])
	return unit, nil
}

// A Process is a running program.
type Process struct {
	PID  int
	Args []string
	env  []string
}

// Getenv returns a variable of the environment that the process was started with.
func (p Process) Getenv(name string) string {
	for _, variable := range p.env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// Process returns the process with that id, if it runs.
func (m Machine) Process(pid int) (Process, bool) {
	words := func(file string) []string {
		content, _ := m.Read(fmt.Sprintf("/proc/%d/%s", pid, file))
		return strings.FieldsFunc(string(content), func(r rune) bool { return r == 0 })
	}
	process := Process{PID: pid, Args: words("cmdline"), env: words("environ")}
	return process, len(process.Args) > 0
}

// Processes returns those whose program's name starts with prefix, in containers too.
func (m Machine) Processes(prefix string) (found []Process, err error) {
	entries, err := m.List("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(path.Base(entry))
		if err != nil {
			continue
		}
		if name, _ := m.Read(entry + "/comm"); strings.HasPrefix(string(name), prefix) {
			if process, runs := m.Process(pid); runs {
				found = append(found, process)
			}
		}
	}
	return found, err
}
