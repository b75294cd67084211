//go:build e2e

package e2e

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
)

// tenantPolicy is the one in the docs, for another namespace.
func tenantPolicy(namespace string) string {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("../docs/security.md"))), "```json\n")
	document, _, _ := strings.Cut(rest, "```")
	return strings.ReplaceAll(document, "team-a", namespace)
}

func TestATenantAsksWithItsOwnKeys(t *testing.T) {
	t.Parallel()
	const archive = "s3://" + harness.Bucket + "/prod"
	mine, other := newSpace(t, "tenant"), newSpace(t, "other")
	s3 := must(harness.StartMinIO(t.Context(), t.TempDir()))
	defer s3.Stop()
	keys := must(s3.KeysFor(t.Context(), tenantPolicy(mine.name)))
	for _, s := range []space{mine, other} {
		s.kubelet(plainLogs)
		s.loggedJob("old")
		s.loggedJob("cut-short")
		s.sweep("--archive", archive, "--archive-endpoint", s3.Endpoint).with(s3.Writer...).exits(0)
	}
	uid := must(s3.Client.ListObjectsV2(t.Context(), &awss3.ListObjectsV2Input{Bucket: new(harness.Bucket), Prefix: new("prod/" + mine.name + "/cut-short/")}))
	must(s3.Client.DeleteObject(t.Context(), &awss3.DeleteObjectInput{Bucket: new(harness.Bucket), Key: new(path.Dir(*uid.Contents[0].Key) + "/entry.json")}))

	ask := func(line string, more ...string) *command {
		return jobsweep(t, slices.Concat(strings.Fields(line), more, []string{"--archive-endpoint", s3.Endpoint})...).with(keys...)
	}
	for line, want := range map[string]string{
		"logs old": "old-a/main", "logs cut-short": "cut-short-a/main", "explain old": "no longer has it", "manifest old": "kind: Job",
		"history": "cut-short", "history old --since 3650d": "succeeded", "cronjobs": "",
	} {
		expect.Contains(t, ask(line, "-n", mine.name, "--archive", archive).exits(0).out.String(), want)
	}
	expect.Contains(t, ask("history -f", archive+"/"+mine.name, "-n", mine.name).exits(0).out.String(), "old")

	for _, line := range []string{"logs old", "explain old", "manifest old", "history"} {
		expect.Contains(t, ask(line, "-n", other.name, "-f", archive).exits(1).err.String(), "s3:ListBucket", archive+"/"+other.name+"/")
		expect.Contains(t, ask(line, "-A", "-f", archive).exits(1).err.String(), "s3:ListBucket")
	}
	both := ask("history", "-n", mine.name+","+other.name, "--archive", archive).exits(3)
	expect.Contains(t, both.out.String(), "old")
	expect.Contains(t, both.err.String(), "s3:ListBucket", other.name)
}
