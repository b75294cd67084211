package podlog

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/jobsweep/jobsweep/internal/expect"
)

func TestASpoolKeepsTheEnd(t *testing.T) {
	const spoolMemory = 16 << 10
	data := make([]byte, 5*spoolMemory+17)
	expect.Must(rand.NewChaCha8([32]byte{}).Read(data))
	for _, limit := range []int{7, 1000, spoolMemory, spoolMemory + 1, 2 * spoolMemory, 1 << 30} {
		for _, size := range []int{0, 7, 1000, spoolMemory + 1, len(data)} {
			for _, chunk := range []int{999, len(data)} {
				s := NewSpool(int64(limit), spoolMemory)
				for part := range slices.Chunk(data[:size], chunk) {
					expect.Must(s.Write(part))
				}
				if !bytes.Equal(expect.Must(io.ReadAll(s.Reader())), data[max(size-limit, 0):size]) || len(s.memory) > spoolMemory {
					t.Errorf("wrong with a limit of %d, and %d bytes in chunks of %d", limit, size, chunk)
				}
				s.Reset()
			}
		}
	}
}
