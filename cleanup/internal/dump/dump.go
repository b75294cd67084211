// Package dump reads Kubernetes objects from files as people have them: YAML
// or JSON, lists or single objects, in any common encoding. It decodes a list
// item by item, so a dump is never held whole and one bad item spoils no other.
package dump

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The limits on a dump. Kubernetes stores no object above 1.5 MiB.
const (
	maxFileBytes   = 4 << 30
	maxRecordBytes = 16 << 20
	maxDepth       = 200
)

// Command makes a dump with everything that a pass looks at.
const Command = "kubectl get jobs,pods,cronjobs,namespaces -A -o json --show-managed-fields > dump.json"

// ErrNotADump marks a file that holds no Kubernetes objects.
var ErrNotADump = errors.New("make a dump with: " + Command)

var (
	errFileSize   = errors.New("the file is over the limit of 4 GiB: dump one namespace at a time")
	errRecordSize = errors.New("a record is over the limit of 16 MiB; only a list in kubectl's own layout may be larger")
	errDepth      = fmt.Errorf("a record nests deeper than the limit of %d levels", maxDepth)
)

// Sink receives what a dump holds. Other kinds are passed over.
type Sink interface {
	AddJob(*batchv1.Job)
	AddPod(*corev1.Pod)
	AddNamespace(*corev1.Namespace)
	AddCronJob(*batchv1.CronJob)
	AddUnreadable(Unreadable)
	// CutShort is told of a list that lacks the kind that kubectl writes last.
	CutShort(place string)
}

// Unreadable is a record that could not be decoded, with as much of its identity as could.
type Unreadable struct {
	Kind string
	Meta metav1.ObjectMeta
	Err  error // starts with the file and line
}

// Read sends each object in r to the sink. An error means that the rest of the file was not read.
func Read(ctx context.Context, name string, r io.Reader, sink Sink) error {
	in, err := decodeText(r)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	start, _ := in.Peek(sniffBytes) // a read error comes up again below
	start = bytes.TrimSpace(start)
	d := &decoder{ctx: ctx, name: name, sink: sink}
	switch {
	case tableStart.Match(start):
		return fmt.Errorf("%s: this is what kubectl prints for people, not the objects; %w", name, ErrNotADump)
	case bytes.IndexByte(start, 0) >= 0:
		return fmt.Errorf("%s: this is not text; %w", name, ErrNotADump)
	case jsonStart.Match(start):
		err = splitJSON(in, 1, d)
	default:
		err = splitYAML(in, d)
	}
	switch {
	case err != nil || d.records > 0:
		return err
	case len(start) == 0:
		return fmt.Errorf("%s: the file is empty; %w", name, ErrNotADump)
	}
	return fmt.Errorf("%s: no Kubernetes objects found; %w", name, ErrNotADump)
}

const sniffBytes = 4096

var (
	tableStart = regexp.MustCompile(`^((NAMESPACE\s+)?NAME\s+[A-Z]+|No resources found|Name:\s+\S+\s+Namespace:)`)
	jsonStart  = regexp.MustCompile(`^(\[\s*)?\{\s*["}]|^\[\s*[\[\]]`)
)

// decodeText undoes gzip, a byte order mark and UTF-16, which is what PowerShell's > writes.
func decodeText(r io.Reader) (*bufio.Reader, error) {
	in := bufio.NewReader(r)
	if magic, _ := in.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReader(unzipped)
	}
	encoding := unicode.UTF8
	switch first, _ := in.Peek(2); {
	case len(first) == 2 && first[0] != 0 && first[1] == 0:
		encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case len(first) == 2 && first[0] == 0 && first[1] != 0:
		encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	decoded := transform.NewReader(&limitedReader{in, maxFileBytes}, unicode.BOMOverride(encoding.NewDecoder()))
	return bufio.NewReaderSize(decoded, 64<<10), nil
}

// limitedReader fails past its limit, where io.LimitReader would feign the end.
type limitedReader struct {
	io.Reader
	left int64
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, errFileSize
	}
	return n, err
}
