// Package schedule reads cron schedules, and refuses those that robfig/cron
// accepts or panics on but that cannot be meant.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const examples = `write five fields such as "0 * * * *", "@hourly", "@every 30m" or "CRON_TZ=Europe/Berlin 0 3 * * *"`

// ErrNoDate is the error for a schedule such as "0 0 30 2 *".
var ErrNoDate = errors.New("no date matches, so it would never fire")

// Parse reads five fields or a descriptor, either after an optional TZ= or CRON_TZ=.
func Parse(spec string) (cron.Schedule, error) {
	fields := strings.Fields(spec)
	spec = strings.Join(fields, " ")
	if strings.HasPrefix(spec, "TZ=") || strings.HasPrefix(spec, "CRON_TZ=") {
		fields = fields[1:]
	}
	if len(fields) == 0 { // the parser panics on a time zone with nothing after it
		return nil, errors.New("no schedule: " + examples)
	}
	if len(fields) == 2 && fields[0] == "@every" {
		// The parser turns anything under a second into a second.
		if every, err := time.ParseDuration(fields[1]); err == nil && every < time.Second {
			return nil, errors.New(`the interval must be a second or more, as in "@every 30m"`)
		}
	}
	parsed, err := cron.ParseStandard(spec)
	if err != nil {
		return nil, fmt.Errorf("%s (%w)", examples, err)
	}
	// Next looks five years ahead, which from here includes a leap day.
	if parsed.Next(time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("%w: %s", ErrNoDate, examples)
	}
	return parsed, nil
}
