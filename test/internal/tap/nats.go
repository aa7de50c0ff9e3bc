package tap

import (
	"bufio"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// stored matches the subjects that change a stream. Questions, answers and reads are no writes.
var stored = regexp.MustCompile(`^handover\.(request|progress|allocation|availability|dead|command|result|fact|claim|permit|assignment)\.` +
	`|^\$JS\.ACK\.HANDOVER_REQUESTS\.|^\$JS\.API\.STREAM\.(CREATE|UPDATE|PURGE|MSG\.DELETE)\.`)

// Bus returns the address at which a replica reaches the first of the servers that is up.
func (t *Taps) Bus(replica string, servers []string) (string, error) {
	return t.accept(func(client net.Conn) {
		for _, address := range servers {
			if server, err := net.Dial("tcp", address); err == nil {
				t.carry(Write{From: replica, To: NATS, Connected: time.Now()}, client, server.(*net.TCPConn))
				return
			}
		}
	})
}

func (t *Taps) carry(w Write, client net.Conn, server *net.TCPConn) {
	go func() {
		_, _ = io.Copy(client, server)
		client.Close()
		// To close with anything unread would reset the connection, and could lose the last write.
		_, _ = io.Copy(io.Discard, server)
		server.Close()
	}()
	defer func() { _ = server.CloseWrite() }()
	for reader := bufio.NewReader(client); ; {
		line, err := reader.ReadString('\n')
		if err != nil {
			return
		}
		var payload []byte
		if words := strings.Fields(line); len(words) >= 3 && (words[0] == "PUB" || words[0] == "HPUB") {
			size, _ := strconv.Atoi(words[len(words)-1])
			payload = make([]byte, size+len("\r\n"))
			if _, err := io.ReadFull(reader, payload); err != nil {
				return
			}
			if w.Target, w.Body = words[1], string(payload); stored.MatchString(w.Target) && !t.arrives(w) {
				return
			}
		}
		if _, err := server.Write(append([]byte(line), payload...)); err != nil {
			return
		}
	}
}
