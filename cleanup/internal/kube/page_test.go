package kube

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

func samplePage() *batchv1.JobList {
	list := &batchv1.JobList{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "JobList"}, ListMeta: metav1.ListMeta{Continue: "next"}}
	for _, name := range []string{"a-long-name-first", "b"} {
		job := fixture.Job("ns", name, fixture.Complete(time.Unix(1772532000, 0)), fixture.Annotated("jobsweep/keep", name))
		job.TypeMeta, job.ManagedFields = metav1.TypeMeta{}, []metav1.ManagedFieldsEntry{{Manager: name, FieldsV1: metav1.NewFieldsV1(`{"f:` + name + `":{}}`)}}
		list.Items = append(list.Items, *job)
	}
	return list
}

func encodings(list runtime.Object) map[string][]byte {
	return map[string][]byte{
		"protobuf": expect.Must(runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), list)),
		"JSON":     expect.Must(json.Marshal(list)),
	}
}

func readJobs(data []byte) (jobs []batchv1.Job, next string, err error) {
	next, err = decodePage(iotest.OneByteReader(bytes.NewReader(data)), "JobList", func(job *batchv1.Job) { jobs = append(jobs, *job) })
	return jobs, next, err
}

func TestAPageGivesItsItemsAndItsToken(t *testing.T) {
	empty, kindless := samplePage(), samplePage()
	empty.Items, kindless.TypeMeta = nil, metav1.TypeMeta{}
	for _, want := range []*batchv1.JobList{samplePage(), empty, kindless} {
		for format, data := range encodings(want) {
			jobs, next, err := readJobs(data)
			expect.NoError(t, err)
			expect.Same(t, format+" items", string(expect.Must(json.Marshal(jobs))), string(expect.Must(json.Marshal(want.Items))))
			expect.Same(t, format+" token", next, "next")
		}
	}
}

func TestAPageThatIsCutAnywhereIsAnErrorOrWhole(t *testing.T) {
	for format, data := range encodings(samplePage()) {
		for length := range len(data) {
			if jobs, next, err := readJobs(data[:length]); err == nil && (len(jobs) != 2 || next != "next") {
				t.Fatalf("%s, cut to %d of %d bytes: no error, with %d Jobs and the token %q", format, length, len(data), len(jobs), next)
			}
		}
	}
}

func TestAnotherAnswerIsNoEmptyList(t *testing.T) {
	status := encodings(&metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}})
	for _, answer := range []string{
		"{}", "null", "[]", "<html>log in</html>", `{"kind": "JobList", "items": 3}`, `{"kind": "JobList", "items": [3]}`,
		string(status["JSON"]), string(status["protobuf"]), "k8s\x00\x12" + strings.Repeat("\xff", 9) + "\x01", "k8s\x00\x08\x01",
	} {
		_, _, err := readJobs([]byte(answer))
		expect.Error(t, err, "JobList")
	}
}

func TestAMalformedPageGivesNoItems(t *testing.T) {
	for answer, want := range map[string]string{
		`{"kind": "PodList", "items": []}`:            "not a JobList",
		`{"kind": "JobList", "items": {}}`:            "malformed JSON",
		`{"kind": "JobList", "items": [{"spec": 3}]}`: "cannot unmarshal",
		"k8s\x00\x10\x00":                             "malformed protobuf", // a number in place of the list
		"k8s\x00\x12\x05\x12\x81\x80\x80\x20":         "malformed protobuf", // an item of a byte more than 64 MiB
		"k8s\x00\x12\x03\x12\x01\x0a":                 "unexpected EOF",     // an item that ends inside a field
	} {
		jobs, _, err := readJobs([]byte(answer))
		expect.Error(t, err, want)
		expect.Same(t, "items of "+strconv.Quote(answer), len(jobs), 0)
	}
}
