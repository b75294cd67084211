package text

import "bytes"

// LastLines keeps the last lines that are written to it.
type LastLines struct {
	// Limit is how many, and Width, unless it is 0, how many bytes of each.
	Limit, Width int
	// Lines end in their newlines, where those fit. Dropped counts the lines before them.
	Lines   [][]byte
	Dropped int
	midLine bool
}

func (t *LastLines) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if !t.midLine {
			if t.Lines = append(t.Lines, nil); len(t.Lines) > t.Limit {
				t.Lines, t.Dropped = t.Lines[1:], t.Dropped+1
			}
		}
		t.midLine = !bytes.HasSuffix(piece, []byte("\n"))
		if last := len(t.Lines) - 1; last >= 0 {
			if t.Width > 0 {
				piece = piece[:min(len(piece), t.Width-len(t.Lines[last]))]
			}
			t.Lines[last] = append(t.Lines[last], piece...)
		}
	}
	return len(p), nil
}

// Reset forgets all that was written.
func (t *LastLines) Reset() { *t = LastLines{Limit: t.Limit, Width: t.Width} }
