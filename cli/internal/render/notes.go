package render

import (
	"bufio"
	"fmt"
	"slices"
	"time"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/policy"
)

const mostNotes = 10

// notes are the "Worth a look" lines. Only the most harmful are held.
type notes struct {
	shown []note // the most harmful first, and otherwise in the order of the rows
	more  int
}

type note struct {
	harm int
	text string
}

func (n *notes) add(item *cleanup.Item, layout Layout, now time.Time) {
	harm, lead := item.Concern(now)
	if item.Reason == policy.ReasonInvalidAnnotation && harm == 0 {
		harm, lead.Message = 1, item.Message
	}
	if harm == 0 {
		return
	}
	at := len(n.shown)
	for at > 0 && n.shown[at-1].harm < harm {
		at--
	}
	n.shown = slices.Insert(n.shown, at, note{harm, layout.name(item.Ref) + ": " + lead.Message})
	if len(n.shown) > mostNotes {
		n.shown, n.more = n.shown[:mostNotes], n.more+1
	}
}

func (n *notes) write(out *bufio.Writer, rowsHaveStars bool) {
	if len(n.shown) == 0 {
		return
	}
	heading := "Worth a look"
	if rowsHaveStars {
		heading += " (* is disputed: the evidence conflicts, so the longer age applies)"
	}
	out.WriteString(heading + ":\n")
	for _, note := range n.shown {
		writeWrapped(out, "  - ", note.text)
	}
	if n.more > 0 {
		fmt.Fprintf(out, "  and %d more, none of them worse; -o json has every finding\n", n.more)
	}
	out.WriteString("\n")
}
