package render

import (
	"bufio"
	"io"
	"iter"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"

	"github.com/jobsweep/jobsweep/internal/text"
)

const (
	lineWidth = 120
	// widestCell has room for a kind and any valid name. A longer text would pad every row of its table.
	widestCell = 320
)

// writeColumns aligns rows as kubectl does. A tabwriter holds its rows until it is flushed, so a
// huge table is aligned a block at a time. Errors are left for out.Flush to return.
func writeColumns(out *bufio.Writer, rows iter.Seq[[]string]) {
	const gap, rowsInBlock = 3, 10000
	columns, written := tabwriter.NewWriter(out, 0, 0, gap, ' ', 0), 0
	for row := range rows {
		for i := range len(row) - 1 { // the last cell pads no other
			row[i] = text.Shorten(row[i], widestCell)
		}
		_, _ = io.WriteString(columns, strings.Join(row, "\t")+"\n")
		if written++; written%rowsInBlock == 0 {
			_ = columns.Flush()
		}
	}
	_ = columns.Flush()
}

// writeWrapped writes a paragraph within the line width. Lines after the first are indented as far as the lead is long.
func writeWrapped(out *bufio.Writer, lead, paragraph string) {
	indent := utf8.RuneCountInString(lead)
	wrapped := wordwrap.WrapString(paragraph, uint(max(lineWidth-indent, 1)))
	out.WriteString(lead + strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", indent)) + "\n")
}
