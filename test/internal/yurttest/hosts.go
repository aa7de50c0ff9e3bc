package yurttest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/hostfolder"
)

// Files returns the mode and content of all that a node keeps, by path.
func (s Sandbox) Files(t *testing.T, node string) map[string]string {
	root, files := hostfolder.Root(s.Dir, node), map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path == "proc" || path == "run" || path == "var/log" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(filepath.Join(root, path))
		}
		files[path] = fmt.Sprintf("%s %x", info.Mode(), sha256.Sum256(content))
		return err
	}))
	return files
}

// KubeletStarts counts how often a node's kubelet was started.
func (s Sandbox) KubeletStarts(t *testing.T, node string) int {
	log, err := os.ReadFile(filepath.Join(s.Dir, "logs/nodes", node, "kubelet.service.log"))
	require.NoError(t, err)
	return len(regexp.MustCompile(`(?m)^started `).FindAll(log, -1))
}
