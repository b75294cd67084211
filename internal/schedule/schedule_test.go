package schedule_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/schedule"
)

func TestParse(t *testing.T) {
	from := time.Date(2026, 3, 1, 10, 20, 0, 0, time.UTC)
	for spec, want := range map[string]string{
		" 0  * * * * ": "2026-03-01 11:00:00", "@daily": "2026-03-02 00:00:00", "@every 90s": "2026-03-01 10:21:30",
		"CRON_TZ=Asia/Tokyo 0 3 * * *": "2026-03-01 18:00:00", "TZ=UTC\t@hourly": "2026-03-01 11:00:00", "0 0 29 2 *": "2028-02-29 00:00:00",
	} {
		expect.Same(t, spec, expect.Must(schedule.Parse(spec)).Next(from).UTC().Format(time.DateTime), want)
	}
	for spec, want := range map[string]string{
		"": "no schedule", "TZ=UTC": "no schedule", "CRON_TZ= ": "no schedule", "0 0 30 2 *": "never fire", "* * * * * *": "five fields",
		"@every -1h": "a second or more", "TZ=UTC @every 0s": "a second or more", "@every": "five fields", "TZ=Mars/Base @daily": "Mars/Base",
	} {
		_, err := schedule.Parse(spec)
		expect.Error(t, err, want)
	}
}
