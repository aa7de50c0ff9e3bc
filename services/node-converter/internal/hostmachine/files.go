package hostmachine

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// The kernel gives up on a path at the same count.
const maxLinks = 40

// locate returns where this process finds a path of the node. It follows links
// as the node would, so an absolute one leads to the node's root and not to ours.
func (m Machine) locate(name string) string {
	found, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(found, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(filepath.Join(m.Root, next))
		if err != nil {
			found = next
			continue
		}
		if links++; links > maxLinks {
			return "" // which no call accepts
		}
		if path.IsAbs(target) {
			found = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return filepath.Join(m.Root, found)
}

// entry is locate, except that a link in the last place stands for itself.
func (m Machine) entry(name string) string {
	folder := m.locate(path.Dir(name))
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, path.Base(name))
}

// Exists reports whether there is anything of that name, be it a broken link.
func (m Machine) Exists(name string) bool {
	_, err := os.Lstat(m.entry(name))
	return err == nil
}

// Stat describes a file.
func (m Machine) Stat(name string) (fs.FileInfo, error) { return os.Stat(m.locate(name)) }

// Open opens a file for reading.
func (m Machine) Open(name string) (*os.File, error) { return os.Open(m.locate(name)) }

// Read returns a file's content.
func (m Machine) Read(name string) ([]byte, error) { return os.ReadFile(m.locate(name)) }

// ReadLink returns a link's target, or nothing if it is no link.
func (m Machine) ReadLink(name string) string {
	target, _ := os.Readlink(m.entry(name))
	return target
}

// List returns the paths in a folder, sorted.
func (m Machine) List(folder string) ([]string, error) {
	entries, err := os.ReadDir(m.locate(folder))
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = path.Join(folder, entry.Name())
	}
	return paths, err
}

// draftOf names a file while it is written. The kubelet and systemd ignore names
// that start with a dot, and Remove can find what a crash has left.
func draftOf(name string) string {
	return path.Join(path.Dir(name), "."+path.Base(name)+".handover-draft")
}

// Write replaces a file all at once, and durably. It makes the folders that lead to it.
func (m Machine) Write(name string, content io.Reader, mode fs.FileMode) error {
	return m.replace(name, func(draft string) error {
		file, err := os.OpenFile(draft, os.O_CREATE|os.O_EXCL|os.O_WRONLY, mode)
		if err != nil {
			return err
		}
		defer file.Close()
		if _, err := io.Copy(file, content); err != nil {
			return err
		}
		return errors.Join(file.Chmod(mode), m.Sync(file))
	})
}

// Link is Write for a symbolic link.
func (m Machine) Link(name, target string) error {
	return m.replace(name, func(draft string) error { return os.Symlink(target, draft) })
}

func (m Machine) replace(name string, create func(draft string) error) error {
	if err := m.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	draft := m.entry(draftOf(name))
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := create(draft); err != nil {
		return errors.Join(err, os.RemoveAll(draft)) // on a full disk, the rollback needs the room
	}
	return m.Rename(draftOf(name), name)
}

func (m Machine) makeFolder(name string) error {
	if name == "/" || m.Exists(name) {
		return nil
	}
	if err := m.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	if err := os.Mkdir(m.entry(name), 0o755); err != nil {
		return err
	}
	return m.syncFolderOf(name)
}

// Rename gives a file or folder another name in the same folder.
func (m Machine) Rename(from, to string) error {
	if err := os.Rename(m.entry(from), m.entry(to)); err != nil {
		return err
	}
	return m.syncFolderOf(to)
}

// Remove deletes a file, with any unfinished Write of it, or a folder with all that it holds. There need be none.
func (m Machine) Remove(name string) error {
	if !m.Exists(name) && !m.Exists(draftOf(name)) {
		return nil
	}
	if err := errors.Join(os.RemoveAll(m.entry(draftOf(name))), os.RemoveAll(m.entry(name))); err != nil {
		return err
	}
	return m.syncFolderOf(name)
}

// RemoveIfEmpty deletes a folder, unless it holds something.
func (m Machine) RemoveIfEmpty(folder string) error {
	if held, err := m.List(folder); err != nil || len(held) > 0 {
		return nil
	}
	if err := os.Remove(m.entry(folder)); err != nil {
		return err
	}
	return m.syncFolderOf(folder)
}

func (m Machine) syncFolderOf(name string) error {
	folder, err := m.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer folder.Close()
	return m.Sync(folder)
}
