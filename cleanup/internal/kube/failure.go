package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobsweep/jobsweep/internal/text"
)

var (
	// ErrTimeout marks a request that got no answer in time.
	ErrTimeout = errors.New("no answer")
	// ErrDown marks a request that was not sent, because too many before it had failed.
	ErrDown = errors.New("gave up on the API server")
)

// failure is the last error of a call.
type failure struct {
	*exchange
	cause    error
	attempts int
}

func (f *failure) Unwrap() error { return f.cause }

var urlPassword = regexp.MustCompile(`(://)[^/@\s"]*@`)

// Error leaves out credentials, which a proxy's error page may echo.
func (f *failure) Error() string {
	message := urlPassword.ReplaceAllString(f.cause.Error(), "$1")
	const shortestCredential = 4
	if len(f.credential) >= shortestCredential {
		message = strings.ReplaceAll(message, f.credential, "[credential]")
	}
	message = text.Shorten(message, 600)
	if f.attempts > 1 {
		return fmt.Sprintf("%s (tried %d times)", message, f.attempts)
	}
	return message
}

// code is the HTTP status of the failure, or 0 if it has none.
func (f *failure) code() int32 {
	if status, ok := errors.AsType[*apierrors.StatusError](f.cause); ok {
		return status.ErrStatus.Code
	}
	return 0
}

// transient reports whether sending the request again could help.
func (f *failure) transient() bool {
	if code := f.code(); code != 0 {
		return code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code >= 500 && code != http.StatusNotImplemented
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](f.cause)
	_, ourDisk := errors.AsType[*fs.PathError](f.cause)
	lookup, isLookup := errors.AsType[*net.DNSError](f.cause)
	hopeless := badCertificate || ourDisk || isLookup && lookup.IsNotFound || errors.Is(f.cause, http.ErrSchemeMismatch)
	// A request that was never sent failed on our side, as when a credential plugin does.
	return errors.Is(f.cause, ErrTimeout) || f.sent && !hopeless
}

// fromWebhook reports a working API server whose admission webhook is broken, maybe for one object only.
func (f *failure) fromWebhook() bool {
	return f.code() != 0 && strings.Contains(f.cause.Error(), "webhook")
}

// blamesServer reports a failure that would befall any other request too.
func (f *failure) blamesServer() bool {
	return f.code() == 0 || f.code() == http.StatusUnauthorized || f.transient() && !f.fromWebhook()
}

// LacksPermission tells RBAC's refusal from that of an admission webhook or policy, which also answer 403.
func LacksPermission(err error) bool {
	return apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "denied")
}

// Explain words a failed request, naming the permission where that is what is missing.
func Explain(verb, resource, namespace string, err error) error {
	where := "in all namespaces"
	if namespace != "" {
		where = "in namespace " + namespace
	}
	switch {
	case LacksPermission(err):
		return fmt.Errorf("missing permission to %s %s %s: %w", verb, resource, where, err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server rejects these credentials, so log in again or check --context: %w", err)
	}
	return fmt.Errorf("cannot %s %s %s: %w", verb, resource, where, err)
}
