package rpc

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/handover-dev/handover/internal/fuzztest"
)

func sampleConfig() []byte {
	host := func(name string) []byte { return appendUint(appendBytes(nil, 1, []byte(name)), 2, 9100) }
	placement := appendBytes(appendUint(nil, 1, 3), 2, appendUint(appendBytes(nil, 1, appendBytes(nil, 3, []byte("zone-a"))), 2, 1))
	config := appendBytes(appendUint(nil, configVersion, 7), configReplication, appendBytes(nil, 1, placement))
	config = appendBytes(config, configBlacklist, appendBytes(appendBytes(nil, blacklistHosts, host("a")), blacklistHosts, host("b")))
	return appendBytes(appendBytes(config, configClusterUUID, []byte("uuid")), 5, []byte("encryption"))
}

func FuzzAMessageIsSplitAsProtobufSplitsIt(f *testing.F) {
	fuzztest.Run(f, []string{string(sampleConfig())}, func(t *testing.T, data string) {
		var joined []byte
		err := decode([]byte(data), func(m message) error {
			for _, f := range m.fields {
				joined = append(joined, f.raw...)
			}
			return nil
		})
		if err == nil {
			require.Equal(t, data, string(joined))
		} else {
			require.Error(t, proto.Unmarshal([]byte(data), &emptypb.Empty{}), "we refuse it with: %v", err)
		}
	})
}

func FuzzABlacklistEditChangesNothingElse(f *testing.F) {
	added, removed := HostPort{"new", 9100}, HostPort{"a", 9100}
	rest := func(c Config) (kept []byte) {
		for _, f := range split(c.raw(), new(error)).fields {
			if f.number != configBlacklist {
				kept = append(kept, f.raw...)
			}
		}
		return kept
	}
	fuzztest.Run(f, []string{string(sampleConfig())}, func(t *testing.T, data string) {
		before, err := parseConfig([]byte(data))
		if err != nil {
			return
		}
		after, err := before.WithBlacklist([]HostPort{added}, []HostPort{removed})
		if err != nil {
			return // The list came in parts, which are sound only together.
		}
		want := slices.DeleteFunc(slices.Clone(before.Blacklist), func(entry HostPort) bool { return entry == removed })
		if !before.Blacklists(added) {
			want = append(want, added)
		}
		require.Equal(t, want, after.Blacklist)
		require.Equal(t, rest(before), rest(after))
	})
}

func FuzzAFrameIsReadWholeOrNotAtAll(f *testing.F) {
	fuzztest.Run(f, []string{string(sampleConfig()), string(requestFrame(1, "s", "m", nil))}, func(t *testing.T, data string) {
		frame := requestFrame(1, masterService, "Method", []byte(data))
		_, body, err := readFrame(bytes.NewReader(frame))
		require.NoError(t, err)
		require.Equal(t, data, string(body))
		_, _, err = readFrame(bytes.NewReader(frame[:len(frame)-1]))
		require.Error(t, err)

		if header, body, err := readFrame(bytes.NewReader([]byte(data))); err == nil {
			require.Contains(t, data, string(header))
			require.Contains(t, data, string(body))
		}
	})
}

func FuzzAnAddressSurvivesPrinting(f *testing.F) {
	fuzztest.Run(f, []string{"yb-0.yb.demo.svc:9100", "[fd00::1]:7100"}, func(t *testing.T, text string) {
		if address, err := ParseHostPort(text); err == nil {
			again, err := ParseHostPort(address.String())
			require.NoError(t, err)
			require.Equal(t, address, again)
		}
	})
}
