package dump_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/dump"
	"github.com/jobsweep/jobsweep/internal/expect"
)

// notes is a Sink that writes down what it gets.
type notes []string

func (n *notes) AddJob(job *batchv1.Job)           { *n = append(*n, "Job "+job.Namespace+"/"+job.Name) }
func (n *notes) AddPod(pod *corev1.Pod)            { *n = append(*n, "Pod "+pod.Namespace+"/"+pod.Name) }
func (n *notes) AddNamespace(ns *corev1.Namespace) { *n = append(*n, "Namespace "+ns.Name) }
func (n *notes) AddCronJob(cron *batchv1.CronJob)  { *n = append(*n, "CronJob "+cron.Name) }
func (n *notes) AddUnreadable(u dump.Unreadable)   { *n = append(*n, u.Err.Error()) }
func (n *notes) CutShort(place string)             { *n = append(*n, "cut short at "+place) }

func read(t *testing.T, text string) (got notes, err error) {
	err = dump.Read(t.Context(), "f", strings.NewReader(text), &got)
	return got, err
}

const (
	job      = `{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j", "namespace": "n", "annotations": {"a": "}]\"\\"}}, "novel": 1}`
	pod      = `{"kind": "Pod", "metadata": {"name": "p"}}`
	jsonList = "{\n\"apiVersion\": \"v1\",\n\"items\": [\n" + job + ",\n" + pod + "\n],\n\"kind\": \"List\"\n}\n"
	yamlList = `apiVersion: v1
items:
- kind: Job
  metadata:
    annotations:
      script: |
        ---
        - items:
    name: j
    namespace: "n"
# between items
- kind: Pod
  metadata: {name: p}
kind: List
`
)

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	return expect.Must(unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	expect.Must(io.WriteString(w, text))
	expect.Must(0, w.Close())
	return b.String()
}

// forms all hold the same Job and pod.
var forms = map[string]string{
	"a JSON list":            jsonList,
	"a YAML list":            yamlList,
	"an indented list":       "kind: List\nitems:\n  - " + job + "\n  -\n    " + pod,
	"a flow list":            "kind: List\nitems: [" + job + ", " + pod + "]",
	"a bare array":           "[" + job + "," + pod + "]",
	"a list in a list":       `{"kind": "List", "items": [` + jsonList + `]}`,
	"documents":              "---\n" + job + "\n...\n---\n\n--- # a pod\nkind: Pod\nmetadata:\n  name: p\n---\n",
	"JSON documents":         job + "\n---\n" + pod,
	"JSON lines":             job + "\n\n" + pod + "\n",
	"outputs joined":         "kind: Job\nmetadata: {name: j, namespace: 'n'}\nkind: Pod\nmetadata: {name: p}\n",
	"raw API lists":          `{"kind": "JobList", "apiVersion": "batch/v1", "items": [{"metadata": {"name": "j", "namespace": "n"}}]}{"items": [{"metadata": {"name": "p"}}], "kind": "PodList"}`,
	"a raw list in YAML":     "items:\n- metadata: {name: j, namespace: 'n'}\nkind: JobList\n---\n" + pod,
	"anchors across items":   "items:\n- kind: Job\n  metadata: &m {name: j, namespace: 'n'}\n- kind: Pod\n  metadata: {<<: *m, name: p, namespace: default}\nkind: List",
	"other kinds":            `{"kind": "Job", "apiVersion": "batch.volcano.sh/v1alpha1", "metadata": {"name": "x"}}{"kind": "Service", "spec": 1}` + job + pod,
	"a BOM":                  "\ufeff" + jsonList,
	"CRLF":                   strings.ReplaceAll(yamlList, "\n", "\r\n"),
	"PowerShell's JSON":      utf16(unicode.LittleEndian, unicode.UseBOM, jsonList),
	"PowerShell's YAML":      utf16(unicode.LittleEndian, unicode.UseBOM, yamlList),
	"big-endian with no BOM": utf16(unicode.BigEndian, unicode.IgnoreBOM, yamlList),
	"gzip":                   zipped(jsonList),
}

func TestEveryFormReadsAlike(t *testing.T) {
	for name, text := range forms {
		got, err := read(t, text)
		expect.NoError(t, err)
		expect.Same(t, name, got, notes{"Job n/j", "Pod default/p"})
	}
}

func TestABadRecordIsPlacedAndTheNextIsRead(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(jsonList, `"novel": 1`, `"spec": {"completions": "x"}`, 1): "f:4: item 1: cannot read Job j",
		strings.Replace(jsonList, `"novel": 1`, `"novel": oops`, 1):                "f:4: item 1: cannot read record",
		strings.Replace(yamlList, "name: j", "name: [j", 1):                        "f:3: item 1: cannot read record",
		strings.Replace(yamlList, "name: j", "uid: j", 1):                          "no metadata.name",
		job[:60] + "\n" + pod:              "f:1: cannot read record: it is cut short",
		"metadata: {name: j}\n---\n" + pod: "has no kind",
	} {
		got, err := read(t, text)
		expect.NoError(t, err)
		expect.Contains(t, got[0], want)
		expect.Same(t, want, got[1:], notes{"Pod default/p"})
	}
}

func TestADumpThatIsCutShortSaysSo(t *testing.T) {
	for _, text := range []string{jsonList[:len(jsonList)-30], strings.TrimSuffix(yamlList, "kind: List\n")} {
		got := expect.Must(read(t, text))
		expect.Same(t, "the first record", got[0], "Job n/j")
		expect.Contains(t, got[len(got)-1], "cut short")
	}
}

func TestAnEmptyListIsADump(t *testing.T) {
	for _, text := range []string{"apiVersion: v1\nitems: []\nkind: List\n", `{"items": [], "kind": "List"}`} {
		expect.Same(t, text, expect.Must(read(t, text)), nil)
	}
}

func TestWhatIsNoDump(t *testing.T) {
	for text, want := range map[string]string{
		" \n": "empty", "NAMESPACE   NAME   STATUS\nci   a   Complete": "for people", "No resources found in ci namespace.": "for people",
		"\x7fELF\x00\x00": "not text", "just some words": "no Kubernetes objects",
	} {
		_, err := read(t, text)
		expect.Error(t, err, want, "kubectl get")
	}
}

// endless fails the test if it is read far past the limit on a record.
type endless struct {
	t    *testing.T
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	if e.read > 40<<20 {
		e.t.Fatalf("still reading %q", e.text)
	}
	for i := range p {
		p[i] = e.text[(e.read+i)%len(e.text)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestLimitsAreRefusedWithoutReadingOn(t *testing.T) {
	for _, c := range [][3]string{{`{"a": `, "[", "200 levels"}, {`{"a": "`, "x", "16 MiB"}, {"a: ", "x", "16 MiB"}, {"a:\n", " - a long enough line\n", "16 MiB"}} {
		expect.Error(t, dump.Read(t.Context(), "f", io.MultiReader(strings.NewReader(c[0]), &endless{t: t, text: c[1]}), &notes{}), "f:", c[2])
	}
	_, err := read(t, "a: "+strings.Repeat("[", 300)+strings.Repeat("]", 300))
	expect.Error(t, err, "200 levels")
}

func TestAliasesCannotMultiplyWithoutEnd(t *testing.T) {
	bomb := "items:\n- &a [x, x, x, x, x, x, x, x, x]\n"
	for name := 'b'; name <= 'm'; name++ {
		bomb += "- &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+", ", 9) + "]\n"
	}
	got := expect.Must(read(t, bomb+"- "+pod+"\nkind: List\n"))
	expect.Same(t, "the last record", got[len(got)-1], "Pod default/p")
}

func FuzzRead(f *testing.F) {
	for _, text := range forms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := read(t, text)
		if err != nil {
			got = append(got, err.Error())
		}
		for _, note := range got {
			kind, _, _ := strings.Cut(note, " ")
			if !strings.HasPrefix(kind, "f:") && !strings.Contains("Job Pod Namespace CronJob cut", kind) {
				t.Errorf("an error with no place: %s", note)
			}
		}
	})
}
