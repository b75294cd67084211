package judge

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobsweep/jobsweep/policy"
)

// NewEvidenceWithoutNamespace is NewEvidence for a Job whose Namespace could not be read.
// The decision says so, and names no rule that the Namespace's labels might have ruled out.
func NewEvidenceWithoutNamespace(p policy.Policy, job *batchv1.Job) Evidence {
	if i := slices.IndexFunc(p.Rules, func(rule policy.Rule) bool { return rule.Match.NamespaceSelector != nil }); i >= 0 {
		p.Rules = p.Rules[:i]
	}
	e := NewEvidence(p, job, nil)
	e.inventory.MarkUnread(job.Namespace, "its Namespace")
	return e
}
