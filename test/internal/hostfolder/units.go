package hostfolder

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// unitFolders are in rising order of precedence.
var unitFolders = []string{"/usr/lib/systemd/system", "/etc/systemd/system"}

// A unit is a service as of the last daemon-reload.
type unit struct {
	fragment string
	dropIns  []string
	settings map[string][]string
}

func (h *host) reload() {
	loaded := map[string]unit{}
	for name, fragment := range h.find("*.service") {
		u := unit{fragment: fragment, settings: map[string][]string{}}
		dropIns := h.find(name + ".d/*.conf")
		for _, name := range slices.Sorted(maps.Keys(dropIns)) {
			u.dropIns = append(u.dropIns, dropIns[name])
		}
		for _, file := range append([]string{fragment}, u.dropIns...) {
			for _, line := range h.lines(file) {
				if key, value, _ := strings.Cut(line, "="); value == "" {
					delete(u.settings, key)
				} else {
					u.settings[key] = append(u.settings[key], value)
				}
			}
		}
		loaded[name] = u
	}
	h.loaded = loaded
}

// find returns the paths that match a pattern in the unit folders, by their last element.
func (h *host) find(pattern string) map[string]string {
	found := map[string]string{}
	for _, folder := range unitFolders {
		matches, _ := filepath.Glob(h.path(path.Join(folder, pattern)))
		for _, match := range matches {
			found[filepath.Base(match)] = strings.TrimPrefix(match, h.path("/"))
		}
	}
	return found
}

// lines returns the assignments in a file, which need not exist.
func (h *host) lines(name string) []string {
	content, _ := os.ReadFile(h.path(name))
	return slices.DeleteFunc(strings.Split(string(content), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "#") || !strings.Contains(line, "=")
	})
}

func (u unit) setting(key string) string {
	if values := u.settings[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (u unit) seconds(key, otherwise string) time.Duration {
	duration, _ := time.ParseDuration(cmp.Or(u.setting(key), otherwise) + "s")
	return duration
}

var (
	word      = regexp.MustCompile(`"(\\.|[^"\\])*"|\S+`)
	unescapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, "%%", "%", "$$", "$")
)

func unquote(text string) string {
	if len(text) > 1 && text[0] == '"' {
		text = text[1 : len(text)-1]
	}
	return unescapes.Replace(text)
}

// command returns what the unit would run now, as environment files are read at each start.
func (h *host) command(u unit) (args, env []string) {
	variables := map[string]string{}
	assign := func(assignment string) {
		name, value, _ := strings.Cut(assignment, "=")
		variables[name] = unquote(value)
	}
	for _, assignment := range u.settings["Environment"] {
		assign(unquote(assignment))
	}
	for _, file := range u.settings["EnvironmentFile"] {
		for _, assignment := range h.lines(strings.TrimPrefix(file, "-")) {
			assign(assignment)
		}
	}
	for _, text := range word.FindAllString(u.setting("ExecStart"), -1) {
		if name, isVariable := strings.CutPrefix(text, "$"); isVariable {
			args = append(args, strings.Fields(variables[name])...)
		} else {
			args = append(args, unquote(text))
		}
	}
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return args, env
}
