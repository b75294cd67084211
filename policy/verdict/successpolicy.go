package verdict

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
)

// successPolicy lets an Indexed Job succeed before all its indexes have.
type successPolicy []successRule

// successRule is met when count of its indexes have succeeded.
type successRule struct {
	indexes indexSet
	count   int
}

// readSuccessPolicy returns nil for a Job that has none. A rule that cannot be read is never met.
func readSuccessPolicy(from *batchv1.SuccessPolicy, completions int) successPolicy {
	if from == nil {
		return nil
	}
	var policy successPolicy
	for _, spec := range from.Rules {
		rule := successRule{indexes: indexSet{{0, completions - 1}}}
		if spec.SucceededIndexes != nil {
			rule.indexes = parseIndexes(*spec.SucceededIndexes)
		}
		if rule.count = rule.indexes.size(); spec.SucceededCount != nil {
			rule.count = int(*spec.SucceededCount)
		}
		if rule.count > 0 {
			policy = append(policy, rule)
		}
	}
	return policy
}

// metBy reports whether a rule is met by the succeeded indexes, less those of them that are in except.
func (p successPolicy) metBy(succeeded, except indexSet) bool {
	return slices.ContainsFunc(p, func(rule successRule) bool {
		return rule.indexes.overlap(succeeded)-rule.indexes.overlap(except) >= rule.count
	})
}

// indexSet is completion indexes, as ranges that are sorted and do not overlap.
type indexSet []indexRange

type indexRange struct{ first, last int }

func newIndexSet(ranges []indexRange) indexSet {
	slices.SortFunc(ranges, func(a, b indexRange) int { return cmp.Compare(a.first, b.first) })
	var set indexSet
	for _, r := range ranges {
		if n := len(set); n > 0 && r.first <= set[n-1].last+1 {
			set[n-1].last = max(set[n-1].last, r.last)
		} else {
			set = append(set, r)
		}
	}
	return set
}

// parseIndexes reads Kubernetes' notation, as in "1,3-5". Anything else is the empty set.
func parseIndexes(list string) indexSet {
	var ranges []indexRange
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 31)
		last, lastErr := strconv.ParseUint(to, 10, 31)
		if firstErr != nil || lastErr != nil || last < first {
			return nil
		}
		ranges = append(ranges, indexRange{int(first), int(last)})
	}
	return newIndexSet(ranges)
}

func (s indexSet) size() (n int) {
	for _, r := range s {
		n += r.last - r.first + 1
	}
	return n
}

func (s indexSet) has(index int) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].last >= index })
	return i < len(s) && s[i].first <= index
}

func (s indexSet) union(other indexSet) indexSet { return newIndexSet(slices.Concat(s, other)) }

func (s indexSet) overlap(other indexSet) int { return s.size() + other.size() - s.union(other).size() }
