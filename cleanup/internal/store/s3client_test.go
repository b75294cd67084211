package store

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jobsweep/jobsweep/internal/expect"
)

// closedOnceSent is the SDK's body of an upload where the answer begins as soon as the last byte is out.
type closedOnceSent struct{ io.ReadCloser }

func (closedOnceSent) WriteTo(io.Writer) (int64, error) { return 0, io.EOF }

func TestAQuickAnswerToAnUploadIsReadWhole(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		_, _ = w.Write(content)
	}))
	defer server.Close()
	const content = "content"
	request := expect.Must(http.NewRequestWithContext(t.Context(), http.MethodPut, server.URL, strings.NewReader(content)))
	request.Body = closedOnceSent{request.Body}
	response, err := s3Transport{server.Client().Transport}.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	expect.Same(t, "the answer", string(expect.Must(io.ReadAll(response.Body))), content)
}
