package cli

// Process and Execute let tests run a command line with their own streams and cluster.
type Process = process

var (
	Execute = execute
	// WithoutInvisible is what stands between a log and a terminal.
	WithoutInvisible = withoutInvisible
)
