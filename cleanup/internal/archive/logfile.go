package archive

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/jobsweep/jobsweep/cleanup/internal/store"
)

// doubt is why a part of a log may be missing. It is stored as a short code, because a gzip comment holds 511 bytes.
type doubt string

const (
	doubtEmpty          doubt = "empty"
	doubtLateFirstLine  doubt = "late-first-line"
	doubtStartUnchecked doubt = "start-unchecked"
	doubtRotatedAway    doubt = "rotated-away"
	doubtRotated        doubt = "rotated"
	doubtStillRunning   doubt = "still-running"
	doubtUnconfirmed    doubt = "unconfirmed"
	doubtStreamEnded    doubt = "stream-ended"
)

var doubtsInWords = map[doubt]string{
	doubtEmpty:          "the kubelet serves only the current log file, which is also empty just after a rotation",
	doubtLateFirstLine:  "its first line came some time after the container started, and the kubelet may have rotated earlier lines away",
	doubtStartUnchecked: "the kubelet serves only the current log file, and did not say when that began",
	doubtRotatedAway:    "the kubelet rotated the log while it was not being followed",
	doubtRotated:        "the kubelet rotated it while it was followed, and can then skip or repeat lines if they come fast",
	doubtStillRunning:   "the container was still running when it was saved",
	doubtUnconfirmed:    "the download may have broken off, and the kubelet did not confirm its last line",
	doubtStreamEnded:    "it was followed until the stream ended, but was rotated or removed before its last line could be confirmed",
}

// logHeader describes a saved log. It is the file's gzip comment, so that the two are written in one step.
type logHeader struct {
	Bytes    int64 `json:"-"`
	CutBytes int64 `json:"-"`
	// Final is set once the kubelet has nothing more to give.
	Final  bool  `json:"final,omitempty"`
	Start  doubt `json:"start,omitempty"`
	Middle doubt `json:"middle,omitempty"`
	End    doubt `json:"end,omitempty"`
	// Resume is where following left off.
	Resume position `json:"resume,omitzero"`
}

// sizesComment starts the comment. JSON with the other fields may follow it.
const sizesComment = "jobsweep: bytes=%d cutBytes=%d"

func (h logHeader) comment() (string, error) {
	rest, err := json.Marshal(h)
	return fmt.Sprintf(sizesComment+" %s", h.Bytes, h.CutBytes, rest), err
}

func parseComment(comment string) (h logHeader, err error) {
	if _, err = fmt.Sscanf(comment, sizesComment, &h.Bytes, &h.CutBytes); err != nil {
		return h, err
	}
	if i := strings.IndexByte(comment, '{'); i >= 0 {
		err = json.Unmarshal([]byte(comment[i:]), &h)
	}
	return h, err
}

// holdsMoreThan compares what is kept first, because the size limit may have changed between two saves.
func (h logHeader) holdsMoreThan(other logHeader) bool {
	return h.Bytes > other.Bytes || h.Bytes == other.Bytes && h.CutBytes > other.CutBytes
}

// Capture is a log, or a part of one, that has been read and is not saved yet. Close frees its scratch file.
type Capture struct {
	header  logHeader
	content spool
}

func newCapture(limit int64) *Capture { return &Capture{content: spool{limit: limit}} }

// Close discards the capture.
func (c *Capture) Close() { c.content.reset() }

// saveCapture writes a run's log under a name within its pod's folder, or beside it if that holds more already.
func saveCapture(ctx context.Context, files store.Store, folder, name string, run RunID, c *Capture) error {
	header := c.header
	header.Bytes = c.content.kept()
	header.CutBytes += c.content.written - c.content.kept()
	for _, name := range []string{name, run.file(laterSuffix)} {
		key := path.Join(folder, name)
		switch saved, err := readHeader(ctx, files, key); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return stored(err)
		case saved.holdsMoreThan(header):
			if saved.Final {
				return nil
			}
			header.Start = cmp.Or(header.Start, doubtRotatedAway) // since it is shorter than it was
			continue
		case saved == header || saved.Final && !header.holdsMoreThan(saved):
			return nil
		}
		return stored(putLog(ctx, files, key, header, c.content.reader()))
	}
	return nil
}

func readHeader(ctx context.Context, files store.Store, key string) (header logHeader, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	err = readLog(ctx, files, key, func(log *gzip.Reader) (err error) {
		if header, err = parseComment(log.Comment); err != nil {
			return fmt.Errorf("it is not as jobsweep wrote it, so move it away: %w", err)
		}
		return nil
	})
	return header, err
}

func readLog(ctx context.Context, files store.Store, key string, read func(*gzip.Reader) error) error {
	file, err := files.Get(ctx, key)
	if err != nil {
		return err
	}
	defer file.Close()
	log, err := gzip.NewReader(file)
	if err == nil {
		err = read(log)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// compressors are reused, because each takes about a megabyte and most logs are small.
var compressors = sync.Pool{New: func() any {
	zipper, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // only a bad level is an error
	return zipper
}}

// compressing has a place for each log that may be compressed at once.
var compressing = make(chan struct{}, 4)

func putLog(ctx context.Context, files store.Store, key string, header logHeader, content io.Reader) error {
	packed := &spool{limit: math.MaxInt64}
	defer packed.reset()
	if err := compress(packed, header, content); err != nil {
		return err
	}
	return files.Put(ctx, key, packed.section(0, packed.kept()))
}

func compress(to io.Writer, header logHeader, from io.Reader) (err error) {
	compressing <- struct{}{}
	defer func() { <-compressing }()
	zipper := compressors.Get().(*gzip.Writer)
	defer compressors.Put(zipper)
	buffered := bufio.NewWriterSize(to, 64<<10) // gzip writes a few hundred bytes at a time
	zipper.Reset(buffered)
	if zipper.Comment, err = header.comment(); err != nil {
		return err
	}
	if _, err := io.Copy(zipper, from); err != nil {
		return err
	}
	if err := zipper.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}
