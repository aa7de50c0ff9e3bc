package programs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A DebianRoot is a root file system made of Debian packages and all that they
// depend on. They are unpacked, not installed: no maintainer script runs, and
// the host's package database is neither read nor written.
type DebianRoot struct {
	Name     string
	Packages []string
}

// Promtool returns the path of Prometheus' checker, from PATH or else from Debian: conda-forge's package lacks it.
// It is optional: see ErrNotAvailable.
func Promtool(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("promtool"); err == nil {
		return path, nil
	}
	root, err := DebianRoot{Name: "prometheus", Packages: []string{"prometheus"}}.Unpack(ctx)
	return filepath.Join(root, "usr", "bin", "promtool"), err
}

// Unpack returns the root's folder in the cache. Callers must not write to it.
func (r DebianRoot) Unpack(ctx context.Context) (string, error) {
	name := fmt.Sprintf("%s-%.4x", r.Name, sha256.Sum256([]byte(strings.Join(r.Packages, " "))))
	dir, err := cached(ctx, name, nil, r.fill)
	if err != nil {
		return "", fmt.Errorf("unpacking %s: %w", r.Name, err)
	}
	return filepath.Join(dir, "root"), nil
}

func (r DebianRoot) fill(ctx context.Context, dir string) error {
	if _, ok := onPath([]string{"apt-get", "dpkg-deb"}); !ok {
		return fmt.Errorf("%w: this takes apt-get and dpkg-deb, so a host of the Debian family", ErrNotAvailable)
	}
	announce("Unpacking Debian's packages for %s, once.", r.Name)
	downloads, root := filepath.Join(dir, "apt"), filepath.Join(dir, "root")
	defer os.RemoveAll(downloads)
	archives, err := r.download(ctx, downloads)
	if err != nil {
		return err
	}
	// Packages name both /bin and /usr/bin, and expect them to be one folder.
	for _, merged := range []string{"bin", "sbin", "lib", "lib64"} {
		if err := os.MkdirAll(filepath.Join(root, "usr", merged), 0o755); err != nil {
			return err
		}
		if err := os.Symlink("usr/"+merged, filepath.Join(root, merged)); err != nil {
			return err
		}
	}
	const unpack = `set -o pipefail; dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"`
	for _, archive := range archives {
		if err := run(exec.CommandContext(ctx, "bash", "-c", unpack, "unpack", archive, root)); err != nil {
			return err
		}
	}
	return nil
}

// download runs apt with the host's sources but with lists of its own, and as if
// nothing were installed, so that it fetches every dependency.
func (r DebianRoot) download(ctx context.Context, dir string) ([]string, error) {
	for _, sub := range []string{"lists/partial", "archives/partial"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o755); err != nil {
			return nil, err
		}
	}
	// The host's hooks would tidy the host's cache and wake its daemons.
	config := fmt.Sprintf(`
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::State %[1]q;
Dir::State::status "/dev/null";
Dir::Cache %[1]q;
Debug::NoLocking "true";
APT::Sandbox::User "root";
`, dir)
	configFile := filepath.Join(dir, "apt.conf")
	if err := os.WriteFile(configFile, []byte(config), 0o644); err != nil {
		return nil, err
	}
	install := append([]string{"install", "--download-only", "--no-install-recommends", "--yes"}, r.Packages...)
	for _, args := range [][]string{{"update"}, install} {
		if err := run(exec.CommandContext(ctx, "apt-get", append([]string{"--quiet", "--config-file", configFile}, args...)...)); err != nil {
			return nil, err
		}
	}
	return filepath.Glob(filepath.Join(dir, "archives", "*.deb"))
}
