// Package hostmachine reaches a node's files, programs, processes and ports
// from wherever its root is mounted. It knows nothing of OpenYurt.
package hostmachine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Machine is a node. Every path that its methods take is the node's own.
type Machine struct {
	// Root is where this process sees the node's /.
	Root     string
	Loopback netip.Addr
	// Run runs one of the node's programs, and returns its standard output.
	Run  func(ctx context.Context, program string, args ...string) (string, error)
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Sync follows every write.
	Sync func(*os.File) error
}

// At returns the machine whose root is mounted at root, and whose network and processes are ours too.
func At(root string) Machine {
	m := Machine{Root: root, Loopback: netip.AddrFrom4([4]byte{127, 0, 0, 1}), Dial: new(net.Dialer).DialContext, Sync: (*os.File).Sync}
	m.Run = m.runner(root != "/")
	return m
}

// StandIn returns a machine that is only a folder, as the sandbox's nodes are. It
// has a loopback address of its own, and its programs know where they are without a chroot.
func StandIn(folder string, loopback netip.Addr) (Machine, error) {
	m := At(folder)
	m.Loopback, m.Run = loopback, m.runner(false)
	if m.Exists("/proc/self") || !loopback.IsLoopback() {
		return Machine{}, fmt.Errorf("%s with address %s is no stand-in for a node: it takes a plain folder and a loopback address", folder, loopback)
	}
	return m, nil
}

// Stopping a unit may take systemd's default of 90 seconds.
const longestRun = 2 * time.Minute

func (m Machine) runner(chroot bool) func(context.Context, string, ...string) (string, error) {
	return func(ctx context.Context, program string, args ...string) (string, error) {
		path := "/usr/bin/" + program
		if !m.Exists(path) {
			path = "/bin/" + program
		}
		attributes := &syscall.SysProcAttr{Chroot: m.Root}
		if !chroot {
			path, attributes = m.locate(path), nil
		}
		ctx, cancel := context.WithTimeout(ctx, longestRun)
		defer cancel()
		var complaint bytes.Buffer
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.SysProcAttr, cmd.Dir, cmd.Stderr, cmd.WaitDelay = attributes, "/", &complaint, time.Second
		cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", "SYSTEMD_IGNORE_CHROOT=1"}
		output, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("%s %s: %w %s", program, strings.Join(args, " "), err, bytes.TrimSpace(complaint.Bytes()))
		}
		return string(output), nil
	}
}

// Lock waits until no other process holds a folder, and holds it until release or this process's end. It writes nothing.
func (m Machine) Lock(ctx context.Context, folder string) (release func(), err error) {
	file, err := os.Open(m.locate(folder))
	if err != nil {
		return nil, err
	}
	for {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return func() { file.Close() }, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			select {
			case <-time.After(200 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		file.Close()
		return nil, fmt.Errorf("locking %s: %w", folder, err)
	}
}

// Listens reports whether anything accepts connections at a TCP address.
func (m Machine) Listens(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := m.Dial(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
