package store_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/internal/expect"
)

// One loopback server stands in for both STS and S3. The e2e tests use a real S3 server.
func TestWebIdentity(t *testing.T) {
	requests := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- fmt.Sprintln(r.Method, r.URL.Path, r.PostFormValue("WebIdentityToken"), r.Header.Get("Authorization"))
		if r.Method == http.MethodPost {
			fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>borrowed</AccessKeyId>
				<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		}
	}))
	defer server.Close()
	token := filepath.Join(t.TempDir(), "token")
	expect.NoError(t, os.WriteFile(token, []byte("projected-token"), 0o600))
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/archive", "AWS_ENDPOINT_URL_STS": server.URL,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	// No region is set, as with a store that has none.
	s := expect.Must(store.Open(t.Context(), store.Place{Location: "s3://bucket/prefix/", Endpoint: server.URL}))
	expect.NoError(t, s.Put(t.Context(), "key", strings.NewReader("content")))
	expect.Contains(t, <-requests, "POST / projected-token")
	expect.Contains(t, <-requests, "PUT /bucket/prefix/key", "Credential=borrowed/")
}
