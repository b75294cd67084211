package archive

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// describedPod is a saved pod, with what its folder holds put into an entry's terms.
type describedPod struct {
	Pod
	object   *corev1.Pod
	allFinal bool
	// lost counts the logs that are gone, and were not saved to their end.
	lost int
}

func (w *Writer) describePod(ctx context.Context, files podFiles) (*describedPod, error) {
	object, err := getJSON[corev1.Pod](ctx, w.store, files[podFile].Key)
	if err != nil {
		return nil, stored(err)
	}
	p := &describedPod{object: object, allFinal: true, Pod: Pod{
		Name: object.Name, File: path.Join(podFolder(object.Name), podFile), ResourceVersion: object.ResourceVersion,
	}}
	for _, c := range containersOf(object) {
		if len(c.runs) == 0 {
			p.Logs = append(p.Logs, neverRan(object, c.name))
		}
		for i, id := range files.runsOf(c) {
			plainFile := ""
			if i < len(c.runs) {
				plainFile = c.runs[i].plainFile()
			}
			if err := w.describeLog(ctx, p, files, id, plainFile); err != nil {
				return nil, err
			}
			p.Logs[len(p.Logs)-1].Previous = i > 0
		}
	}
	return p, nil
}

func neverRan(pod *corev1.Pod, container string) Log {
	if pod.Spec.NodeName == "" {
		return Log{Container: container, Missing: "the pod was never on a node"}
	}
	return Log{Container: container, Missing: "the container never started"}
}

var numberedLog = regexp.MustCompile(`^([^.]+)\.run-(\d{1,9})\..*log\.gz$`)

// runsOf returns the runs that the status shows, and then the earlier ones that have a file, newest first.
func (files podFiles) runsOf(c containerRuns) []RunID {
	var ids []RunID
	for _, run := range c.runs {
		ids = append(ids, run.RunID)
	}
	for name := range files {
		if match := numberedLog.FindStringSubmatch(name); match != nil && match[1] == segment(c.name) && len(c.runs) > 0 {
			if count, _ := strconv.Atoi(match[2]); int32(count) < c.runs[0].RestartCount { // the pattern allows only digits
				ids = append(ids, RunID{c.name, int32(count)})
			}
		}
	}
	slices.SortFunc(ids, func(a, b RunID) int { return cmp.Compare(b.RestartCount, a.RestartCount) })
	return slices.Compact(ids)
}

// describeLog adds one run to the pod. plainFile is "" for a run so old that the kubelet no longer serves it.
func (w *Writer) describeLog(ctx context.Context, p *describedPod, files podFiles, id RunID, plainFile string) error {
	copies, err := w.copiesOf(ctx, files, id, plainFile)
	if err != nil {
		return err
	}
	log := describeCopies(id, podFolder(p.Name), copies)
	if !anyFinal(copies) && plainFile != "" {
		note, err := w.readNote(ctx, files[id.file(missingSuffix)].Key)
		if err != nil {
			return err
		}
		p.allFinal, log.Pending = false, !note.Gone
		if log.File == "" {
			log.Missing = note.Reason
		}
		if note.Gone && (len(copies) == 0 || copies[0].End != doubtStreamEnded) {
			p.lost++
		}
	}
	p.Logs = append(p.Logs, log)
	return nil
}

func (w *Writer) readNote(ctx context.Context, key string) (*missingNote, error) {
	if key != "" {
		if note, err := getJSON[missingNote](ctx, w.store, key); !errors.Is(err, errMalformed) {
			return note, stored(err)
		}
	}
	return &missingNote{noLog: noLog{Reason: "it had not been saved when this entry was written"}}, nil
}

func describeCopies(id RunID, folder string, copies []logCopy) Log {
	log := Log{Container: id.Container, RestartCount: id.RestartCount}
	if len(copies) == 0 {
		return log
	}
	best := copies[0]
	log.File, log.Bytes, log.CutBytes = path.Join(folder, path.Base(best.key)), best.Bytes, best.CutBytes
	log.MayLackStart, log.MayLackMiddle, log.MayLackEnd = doubtsInWords[best.Start], doubtsInWords[best.Middle], doubtsInWords[best.End]
	if best.Start != "" || best.Middle != "" || best.End != "" {
		for _, other := range copies[1:] {
			log.OtherFiles = append(log.OtherFiles, path.Join(folder, path.Base(other.key)))
		}
	}
	return log
}

// logCopy is one of the files that a run's log is saved in.
type logCopy struct {
	logHeader
	key string
}

func anyFinal(copies []logCopy) bool {
	return slices.ContainsFunc(copies, func(c logCopy) bool { return c.Final })
}

// copiesOf returns the files of a run, the best first.
func (w *Writer) copiesOf(ctx context.Context, files podFiles, id RunID, plainFile string) ([]logCopy, error) {
	var copies []logCopy
	for _, name := range []string{id.file(followedSuffix), plainFile, id.file(fetchedSuffix), id.file(laterSuffix)} {
		if file, found := files[name]; found {
			header, err := readHeader(ctx, w.store, file.Key)
			if err != nil {
				return nil, stored(err)
			}
			copies = append(copies, logCopy{header, file.Key})
		}
	}
	slices.SortStableFunc(copies, func(a, b logCopy) int { return slices.Compare(b.merit(), a.merit()) })
	return copies, nil
}

// merit prefers a copy that reaches the run's end, which tells why it failed, and then the longer one.
func (c logCopy) merit() []int64 {
	point := func(earned bool) int64 {
		if earned {
			return 1
		}
		return 0
	}
	return []int64{point(c.Bytes > 0), point(c.End != doubtStillRunning), c.Bytes, c.CutBytes, point(c.Final)}
}
