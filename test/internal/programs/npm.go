package programs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// NodeProject copies the files of a Node.js project to the folder into, and gives it the packages that
// its lock file pins, which are installed once. It is optional: see ErrNotAvailable.
func NodeProject(ctx context.Context, project, into string) error {
	if _, ok := onPath([]string{"node", "npm"}); !ok {
		return fmt.Errorf("%w: put node and npm on PATH", ErrNotAvailable)
	}
	lock, err := os.ReadFile(filepath.Join(project, "package-lock.json"))
	if err != nil {
		return err
	}
	installed, err := cached(ctx, fmt.Sprintf("npm-%.6x", sha256.Sum256(lock)), nil, func(ctx context.Context, dir string) error {
		announce("Installing the npm packages of %s, once.", project)
		if err := copyFiles(project, dir); err != nil {
			return err
		}
		install := exec.CommandContext(ctx, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
		install.Dir = dir
		return run(install)
	})
	if err != nil {
		return err
	}
	if err := copyFiles(project, into); err != nil {
		return err
	}
	return os.Symlink(filepath.Join(installed, "node_modules"), filepath.Join(into, "node_modules"))
}

// copyFiles leaves out folders, such as a node_modules that someone has made in the checkout.
func copyFiles(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		content, err := os.ReadFile(filepath.Join(from, entry.Name()))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(to, entry.Name()), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
