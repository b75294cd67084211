package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// The limits on a dump. Kubernetes stores no object above 1.5 MiB.
const (
	maxFileBytes    = 4 << 30
	maxRecordBytes  = 16 << 20
	maxRecordValues = 500_000
	maxWaitingItems = 100_000
	maxWaitingBytes = 128 << 20
	maxListDepth    = 8
)

var (
	errFileSize   = errors.New("the file is over the limit of 4 GiB: dump one namespace at a time")
	errRecordSize = errors.New("a record is over the limit of 16 MiB; only a list in kubectl's own layout may be larger")
	errValues     = errors.New("a record is over the limit of 500,000 values")
	errAliases    = errors.New("a record is over the limit of 16 MiB once its YAML aliases are expanded")
	errWaiting    = errors.New("a list is over the limit of 100,000 items or 128 MiB with no kind: put the list's kind before its items")
	errListDepth  = errors.New("lists within lists are over the limit of 8 levels")
)

// tooManyValues estimates from the separators, before a decoder spends hundreds of bytes on each value.
func tooManyValues(text []byte) bool {
	return len(text) > maxRecordValues && slices.ContainsFunc([]string{",", "\n", "- ", "? ", "[", "{"}, func(separator string) bool {
		return bytes.Count(text, []byte(separator)) > maxRecordValues
	})
}

// stoppedAt words an error that ends the reading of a file.
func stoppedAt(line int, err error) error {
	if errors.Is(err, bufio.ErrBufferFull) {
		err = errRecordSize
	}
	if err == nil || line <= 1 {
		return err
	}
	return fmt.Errorf("line %d: %w", line, err)
}
