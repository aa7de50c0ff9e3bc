package hostmachine

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestLinksLeadWhereTheyWouldOnTheNode(t *testing.T) {
	outside := t.TempDir()
	m := At(filepath.Join(outside, "root"))
	require.NoError(t, os.Mkdir(m.Root, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(outside, "file"), []byte("not the node's"), 0o644))
	require.NoError(t, m.Write("/file", strings.NewReader("the node's"), 0o644))
	for name, target := range map[string]string{"/a/absolute": "/file", "/a/climbing": "../../file", "/a/chained": "absolute"} {
		require.NoError(t, m.Link(name, target))
	}
	for _, name := range []string{"/a/absolute", "/a/climbing", "/a/chained", "/../file"} {
		content, err := m.Read(name)
		require.NoError(t, err)
		require.Equal(t, "the node's", string(content), name)
	}

	require.NoError(t, m.Link("/loop", "/loop"))
	_, err := m.Read("/loop")
	require.Error(t, err)

	require.NoError(t, m.Remove("/a/absolute"))
	require.True(t, m.Exists("/file"), "removing a link leaves its target")
}

func TestFailedWriteLeavesTheOldFileAlone(t *testing.T) {
	m := At(t.TempDir())
	require.NoError(t, m.Write("/file", strings.NewReader("old"), 0o644))
	require.Error(t, m.Write("/file", iotest.TimeoutReader(strings.NewReader("new")), 0o644))
	content, err := m.Read("/file")
	require.NoError(t, err)
	require.Equal(t, "old", string(content))
	held, err := m.List("/")
	require.NoError(t, err)
	require.Equal(t, []string{"/file"}, held)
}

func TestOnlyAPlainFolderIsAStandIn(t *testing.T) {
	folder, loopback := t.TempDir(), netip.MustParseAddr("127.0.0.9")
	_, err := StandIn(folder, loopback)
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(folder, "proc", "self"), 0o755))
	_, err = StandIn(folder, loopback)
	require.ErrorContains(t, err, "is no stand-in")
}
