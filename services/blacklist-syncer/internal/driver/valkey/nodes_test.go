package valkey

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseNodes(t *testing.T) {
	self, others, err := parseNodes("" +
		"aa fd00::1:6379@16379,valkey-0.valkey myself,master - 0 0 1 connected 0-99 200 [7->-bb] [300-<-bb]\n" +
		"bb 10.0.0.2:6379@16379 master,fail? - 0 0 2 disconnected 100-199\n" +
		"cc :0@0 slave,noaddr aa 0 0 1 disconnected\n")
	require.NoError(t, err)
	require.Equal(t, node{
		id: "aa", ip: "fd00::1", port: "6379", busPort: "16379", myself: true, slots: slots{{0, 99}, {200, 200}},
		open: []openSlot{{slot: 7, peer: "bb"}, {slot: 300, importing: true, peer: "bb"}},
	}, self)
	require.Equal(t, []node{
		{id: "bb", ip: "10.0.0.2", port: "6379", busPort: "16379", failing: true, slots: slots{{100, 199}}},
		{id: "cc", port: "0", busPort: "0", replica: true, displaced: true, follows: "aa"},
	}, others)
}

func TestWhatCannotBeReadIsNotTakenForEmpty(t *testing.T) {
	for _, text := range []string{
		"",
		"aa 10.0.0.1:6379@16379 myself,master -\n",
		"aa 10.0.0.1:6379@16379 myself,master - 0 0 1 connected 0-16384\n",
		"aa 10.0.0.1:6379@16379 myself,master - 0 0 1 connected all\n",
	} {
		_, _, err := parseNodes(text)
		require.Error(t, err, text)
	}
	_, err := parseInfo("# Memory\r\nused_memory:1\r\n")
	require.ErrorContains(t, err, "no Keyspace section")
	_, err = parseInfo("# Keyspace\r\ndb3:keys=many,expires=0\r\n")
	require.ErrorContains(t, err, "no number for db3")
}
