//go:build linux

package main

import (
	"cmp"
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

// s3Server is as much of S3 as jobsweep uses, in memory. It is for counting requests, on more keys than a real server loads here.
type s3Server struct {
	*httptest.Server
	requests atomic.Int64

	mu      sync.Mutex
	keys    []string // sorted
	objects map[string]s3Object
}

type s3Object struct {
	content  string
	etag     string
	modified time.Time
}

const s3Archive = "s3://" + harness.Bucket

// startS3Server takes over the objects. The caller closes it.
func startS3Server(objects map[string]s3Object) *s3Server {
	s := &s3Server{keys: slices.Sorted(maps.Keys(objects)), objects: objects}
	s.Server = httptest.NewServer(s)
	return s
}

func (s *s3Server) environment() []string {
	return append(harness.AWSEnvironment("key", "secret"), "JOBSWEEP_ARCHIVE_ENDPOINT="+s.URL)
}

func (s *s3Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	key := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/"+harness.Bucket), "/")
	content, _ := io.ReadAll(r.Body) // the client may have gone
	s.mu.Lock()
	defer s.mu.Unlock()
	switch object, found := s.objects[key]; {
	case key == "":
		_ = xml.NewEncoder(w).Encode(s.list(r.URL.Query()))
	case r.Method == http.MethodPut:
		if at, _ := slices.BinarySearch(s.keys, key); !found {
			s.keys = slices.Insert(s.keys, at, key)
		}
		s.objects[key] = s3Object{string(content), digest(string(content))[:32], time.Now()}
		w.Header().Set("ETag", s.objects[key].etag)
	case found:
		w.Header().Set("ETag", cmp.Or(object.etag, "generated"))
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = io.WriteString(w, object.content)
	default:
		http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
	}
}

type s3Page struct {
	XMLName               xml.Name `xml:"ListBucketResult"`
	IsTruncated           bool
	NextContinuationToken string `xml:",omitempty"`
	Contents              []s3Listed
	CommonPrefixes        []struct{ Prefix string }
}

type s3Listed struct {
	Key, ETag    string
	Size         int
	LastModified time.Time
}

func (s *s3Server) list(query url.Values) (page s3Page) {
	const pageSize = 1000
	prefix := query.Get("prefix")
	at, _ := slices.BinarySearch(s.keys, max(prefix, query.Get("continuation-token")))
	for listed := 0; at < len(s.keys) && strings.HasPrefix(s.keys[at], prefix); listed++ {
		key := s.keys[at]
		if listed == pageSize {
			page.IsTruncated, page.NextContinuationToken = true, key
			break
		}
		if folder, _, deeper := strings.Cut(key[len(prefix):], "/"); deeper && query.Has("delimiter") {
			page.CommonPrefixes = append(page.CommonPrefixes, struct{ Prefix string }{prefix + folder + "/"})
			at, _ = slices.BinarySearch(s.keys, prefix+folder+"0") // the character after "/"
			continue
		}
		object := s.objects[key]
		page.Contents, at = append(page.Contents, s3Listed{key, object.etag, len(object.content), object.modified.UTC()}), at+1
	}
	return page
}

func (s *s3Server) content(key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[key].content
}
