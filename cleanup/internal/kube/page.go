package kube

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/json"
)

// object is a pointer to an API type.
type object[T any] interface {
	*T
	Unmarshal([]byte) error
}

// page decodes one page of a list as it arrives, an item at a time. client-go
// would hold three copies of the whole page, and collecting those is most of a dry run's work.
type page[T any, P object[T]] struct {
	take func(*T)
	kind string
	meta metav1.ListMeta
	// listed is set once a list of items was seen, even an empty one.
	listed bool
}

var protobufMagic = []byte("k8s\x00")

// decodePage returns the continue token. A list that is cut short is an error,
// wherever the cut is: a pod that was missed could cost its Job.
func decodePage[T any, P object[T]](body io.Reader, kind string, take func(*T)) (next string, err error) {
	in, p := bufio.NewReaderSize(body, 32<<10), &page[T, P]{take: take}
	if start, _ := in.Peek(len(protobufMagic)); bytes.Equal(start, protobufMagic) { // a read error comes up again below
		err = p.readProtobuf(in)
	} else {
		err = p.readJSON(in)
	}
	switch {
	case errors.Is(err, io.EOF):
		return "", fmt.Errorf("reading the %s: %w", kind, io.ErrUnexpectedEOF)
	case err != nil:
		return "", fmt.Errorf("reading the %s: %w", kind, err)
	case p.kind != kind && (p.kind != "" || !p.listed):
		return "", fmt.Errorf("the answer is not a %s", kind)
	}
	_, _ = io.Copy(io.Discard, in) // so that the connection can be used again
	return p.meta.Continue, nil
}

// The field numbers of runtime.Unknown, which is the envelope, and of every list.
const (
	envelopeType, envelopeList = 1, 2
	listMeta, listItem         = 1, 2
)

func (p *page[T, P]) readProtobuf(in *bufio.Reader) error {
	if _, err := in.Discard(len(protobufMagic)); err != nil {
		return err
	}
	for w := (&wire{in: in}); ; {
		field, size, err := w.header()
		if err != nil {
			return err
		}
		if field == envelopeList {
			p.listed = true
			return p.readList(w, w.at+size)
		}
		data, err := w.bytes(size)
		if err == nil && field == envelopeType {
			var meta runtime.TypeMeta
			err = meta.Unmarshal(data)
			p.kind = meta.Kind
		}
		if err != nil {
			return err
		}
	}
}

func (p *page[T, P]) readList(w *wire, end uint64) error {
	for w.at < end {
		field, size, err := w.header()
		if err != nil {
			return err
		}
		data, err := w.bytes(size)
		switch {
		case err != nil:
		case field == listMeta:
			err = p.meta.Unmarshal(data)
		case field == listItem:
			item := new(T)
			if err = P(item).Unmarshal(data); err == nil {
				p.take(item)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// wire reads protobuf fields that have a length, as all those of an envelope and a list do.
type wire struct {
	in     *bufio.Reader
	at     uint64
	buffer []byte
}

var errMalformed = errors.New("malformed protobuf")

func (w *wire) ReadByte() (byte, error) {
	w.at++
	return w.in.ReadByte()
}

func (w *wire) header() (field, size uint64, err error) {
	const hasLength, largestPage = 2, 1 << 40
	tag, err := binary.ReadUvarint(w)
	if err == nil {
		size, err = binary.ReadUvarint(w)
	}
	if err == nil && (tag&7 != hasLength || size > largestPage) {
		err = errMalformed
	}
	return tag >> 3, size, err
}

// bytes returns a slice that the next call overwrites.
func (w *wire) bytes(size uint64) ([]byte, error) {
	const largestItem = 64 << 20
	if size > largestItem {
		return nil, errMalformed
	}
	w.at, w.buffer = w.at+size, slices.Grow(w.buffer[:0], int(size))[:size]
	_, err := io.ReadFull(w.in, w.buffer)
	return w.buffer, err
}

// readJSON is for a proxy that speaks no protobuf.
func (p *page[T, P]) readJSON(in io.Reader) error {
	decoder := json.NewDecoderCaseSensitivePreserveInts(in)
	return eachMember(decoder, "{", func() error {
		key, err := decoder.Token()
		switch {
		case err != nil:
			return err
		case key == "kind":
			return decoder.Decode(&p.kind)
		case key == "metadata":
			return decoder.Decode(&p.meta)
		case key != "items":
			return decoder.Decode(new(runtime.RawExtension))
		}
		p.listed = true
		return eachMember(decoder, "[", func() error {
			item := new(T)
			err := decoder.Decode(item)
			if err == nil {
				p.take(item)
			}
			return err
		})
	})
}

// eachMember reads an object or an array to its end. null has no members.
func eachMember(decoder json.Decoder, opening string, read func() error) error {
	switch token, err := decoder.Token(); {
	case err != nil || token == nil:
		return err
	case fmt.Sprint(token) != opening:
		return fmt.Errorf("malformed JSON: expected %s", opening)
	}
	for decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}
