package schedule_test

import (
	"testing"
	"time"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/schedule"
)

// A controller runs in a zone of its own for a year.
// Whichever that is, none of its runs may look overdue before it is due.
func TestNoRunOfAControllerInAnUnknownZoneIsExpectedEarly(t *testing.T) {
	for _, name := range []string{
		"UTC", "America/New_York", "America/Los_Angeles", "Europe/London", "Europe/Berlin",
		"Asia/Kathmandu", "Australia/Sydney",
	} {
		zone := expect.Must(time.LoadLocation(name))
		for _, spec := range []string{"30 2 * * *", "30 1 * * 0", "0 9,17 * * 1-5", "0 0 1 * *"} {
			controller := expect.Must(schedule.Parse(spec))
			for last := controller.Next(time.Date(2026, 1, 1, 0, 0, 0, 0, zone)); last.Year() == 2026; {
				run := controller.Next(last)
				if _, certain := expect.Must(schedule.NewTimetable(spec, "", last)).Next(last); certain.Before(run) {
					t.Errorf("%q in %s: the run of %s is expected by %s", spec, name, run, certain.In(zone))
				}
				last = run
			}
		}
	}
}
