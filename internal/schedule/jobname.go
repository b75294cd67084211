package schedule

import (
	"strconv"
	"strings"
	"time"
)

// SplitJobName reads a name as the CronJob controller writes it: the CronJob's, and then the scheduled time in minutes
// since 1970. Both results are zero for any other name.
func SplitJobName(job string) (cronJob string, scheduled time.Time) {
	dash := strings.LastIndexByte(job, '-')
	minutes, err := strconv.ParseUint(job[dash+1:], 10, 31)
	if scheduled = time.Unix(int64(minutes)*60, 0).UTC(); dash < 1 || err != nil || scheduled.Before(earliest) {
		return "", time.Time{}
	}
	return job[:dash], scheduled
}
