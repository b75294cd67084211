package verdict

import (
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/internal/text"
)

// stamp is a time in Unix seconds, or 0 where the record has none.
type stamp int64

const (
	firstStamp stamp = 365 * 24 * 3600 // 1971: runtimes write the epoch when they don't know
	lastStamp  stamp = 253402300799    // the end of 9999, beyond which JSON has no times
)

func stampOf(t *metav1.Time) stamp {
	if t == nil || stamp(t.Unix()) < firstStamp {
		return 0
	}
	return min(stamp(t.Unix()), lastStamp)
}

func stampAt(t time.Time) stamp { return stampOf(&metav1.Time{Time: t}) }

// plus adds seconds from a record, which may be absurd, without overflowing.
func (s stamp) plus(seconds int64) stamp {
	const most = math.MaxInt64 / 2
	return min(max(s+stamp(min(max(seconds, -most), most)), firstStamp), lastStamp)
}

func (s stamp) time() time.Time {
	if s == 0 {
		return time.Time{}
	}
	return time.Unix(int64(s), 0).UTC()
}

func (s stamp) String() string { return text.Time(s.time()) }

// lastWrite is the latest time in an object's metadata. A deletion counts from
// its request, because deletionTimestamp lies in the future by the grace period.
func lastWrite(meta *metav1.ObjectMeta, withStatus bool) stamp {
	latest := max(stampOf(&meta.CreationTimestamp), deletionRequested(meta))
	for _, field := range meta.ManagedFields {
		if withStatus || field.Subresource != "status" {
			latest = max(latest, stampOf(field.Time))
		}
	}
	return latest
}

func deletionRequested(meta *metav1.ObjectMeta) stamp {
	at := stampOf(meta.DeletionTimestamp)
	if at == 0 || meta.DeletionGracePeriodSeconds == nil {
		return at
	}
	return at.plus(-max(*meta.DeletionGracePeriodSeconds, 0))
}
