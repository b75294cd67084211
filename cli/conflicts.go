package cli

import "slices"

// checkCombinations refuses settings of a pass or a watch that contradict each
// other, or that would silently do nothing.
func (s *settings) checkCombinations() error {
	watching, archiving := s.Watch.value, s.Archive.given
	makesNoPass := watching && !s.Schedule.given
	printsNoTable := s.Output.value == outputName || s.Output.value == outputNone
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{watching && s.Filename.given, "--watch follows a live cluster, so it cannot be used with -f"},
		{watching && s.Now.given, "--watch uses the real clock, so it cannot be used with --now"},
		{watching && !archiving && !s.Events.value, "--watch needs somewhere to record Jobs: add --archive or --events"},
		{s.WatchStreams.given && !watching, "--watch-streams needs --watch"},
		{s.WatchStreamsPerNode.given && !watching, "--watch-streams-per-node needs --watch"},
		{s.ArchiveWhen.given && !archiving, "--archive-when needs --archive, which says where to save"},
		{s.ArchiveContent.given && !archiving, "--archive-content needs --archive, which says where to save"},
		{s.ArchiveKeep.given && !archiving, "--archive-keep needs --archive, which says where the entries are"},
		{makesNoPass && s.Plan.given, "--plan limits what a pass deletes, and --watch alone makes no pass: add --schedule"},
		{makesNoPass && s.SummaryBy.given, "--summary-by totals a pass, and --watch alone makes no pass: add --schedule"},
		{makesNoPass && s.Pushgateway.given, "--pushgateway takes the metrics of a pass, and --watch alone makes no pass: use --metrics-address"},
		{s.SummaryBy.fromFlag && printsNoTable, "--summary-by has nowhere to print with -o " + string(s.Output.value) + ": use -o table or -o json"},
		{s.MetricsAddress.given && !s.runsAsService(),
			"--metrics-address needs --schedule or --watch: a single pass ends before it can be scraped, so use --pushgateway"},
		{s.Schedule.given && slices.Contains(s.Filename.value, "-"), "--schedule cannot read stdin again for each pass: give -f a file"},
	} {
		if rule.broken {
			return usagef("%s", rule.message)
		}
	}
	if err := s.archiveOptions().Validate(); err != nil {
		return usageError{err}
	}
	return nil
}

// runsAsService reports whether the command keeps running until it is stopped.
func (s *settings) runsAsService() bool { return s.Schedule.given || s.Watch.value }
