package envelope

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/nats-io/nats.go"
)

const (
	encodingHeader = "Content-Encoding"
	// packAbove is half of NATS's default payload limit.
	packAbove = 512 << 10
	// maxUnpacked keeps a small message from filling the memory.
	maxUnpacked = 32 << 20
)

// SealPacked is [SealQuickly] for data that may be large. A large event is compressed with gzip, and a header says so.
func SealPacked[T any](natsSubject, source, eventType string, data T) (*nats.Msg, error) {
	msg, err := SealQuickly(natsSubject, Envelope{ID: rand.Text(), Source: source, Type: eventType, Time: time.Now()}, data)
	if err != nil || len(msg.Data) <= packAbove {
		return msg, err
	}
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid, and a buffer takes every write.
	_, _ = packer.Write(msg.Data)
	_ = packer.Close()
	msg.Data = packed.Bytes()
	msg.Header.Set(encodingHeader, "gzip")
	return msg, nil
}

// OpenPacked reads an event of the given type, compressed or not. Unknown fields are ignored.
func OpenPacked[T any](msg *nats.Msg, eventType string) (data T, err error) {
	if msg.Header.Get(encodingHeader) == "gzip" {
		body, err := unpack(msg.Data)
		if err != nil {
			return data, fmt.Errorf("unpacking %s: %w", eventType, err)
		}
		msg = &nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: body}
	}
	if data, _, ok := OpenQuickly[T](msg, eventType); ok {
		return data, nil
	}
	data, _, err = OpenAs[T](msg, eventType)
	return data, err
}

func unpack(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(reader, maxUnpacked+1))
	if len(body) > maxUnpacked {
		return nil, fmt.Errorf("it is larger than %d MiB", maxUnpacked>>20)
	}
	return body, err
}
