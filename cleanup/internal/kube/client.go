// Package kube talks to an API server that may be struggling: it paces,
// retries and pages requests, and notices when the server is down.
package kube

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/client-go/kubernetes/typed/batch/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// Clientset is a Client, or any other clientset.
type Clientset interface {
	BatchV1() batchv1.BatchV1Interface
	CoreV1() corev1.CoreV1Interface
}

// Client has the two API groups that a pass uses.
type Client struct {
	batch batchv1.BatchV1Interface
	core  corev1.CoreV1Interface
}

// BatchV1 is as in a clientset.
func (c *Client) BatchV1() batchv1.BatchV1Interface { return c.batch }

// CoreV1 is as in a clientset.
func (c *Client) CoreV1() corev1.CoreV1Interface { return c.core }

// NewClient returns a client that leaves pacing and retrying to a Caller.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter, config.Timeout = -1, nil, 0
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return observer{next} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	batch, err := batchv1.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	core, err := corev1.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{batchv1.New(singleShot{batch.RESTClient()}), corev1.New(singleShot{core.RESTClient()})}, nil
}

// singleShot turns off client-go's own retries, which would hide each 429 from us and multiply ours.
type singleShot struct{ rest.Interface }

func (s singleShot) Get() *rest.Request    { return s.Interface.Get().MaxRetries(0) }
func (s singleShot) Delete() *rest.Request { return s.Interface.Delete().MaxRetries(0) }

// exchange is what client-go does not pass on about one request.
type exchange struct {
	sent       bool
	date       time.Time
	retryAfter time.Duration
	credential string
	timer      *time.Timer
	patience   time.Duration
}

type exchangeKey struct{}

// StillAlive restarts the time-out of the request that ctx belongs to. A long download calls it as data arrives.
func StillAlive(ctx context.Context) {
	if x, ok := ctx.Value(exchangeKey{}).(*exchange); ok {
		x.timer.Reset(x.patience)
	}
}

// observer fills in the exchange of each request's context.
type observer struct{ next http.RoundTripper }

func (o observer) RoundTrip(request *http.Request) (*http.Response, error) {
	x, ok := request.Context().Value(exchangeKey{}).(*exchange)
	if !ok {
		return o.next.RoundTrip(request)
	}
	x.sent = true
	_, x.credential, _ = strings.Cut(request.Header.Get("Authorization"), " ")
	response, err := o.next.RoundTrip(request)
	if err == nil {
		x.date, _ = http.ParseTime(response.Header.Get("Date"))
		x.retryAfter = retryAfter(response.Header.Get("Retry-After"), x.date)
	}
	return response, err
}

func (o observer) WrappedRoundTripper() http.RoundTripper { return o.next }

func retryAfter(header string, date time.Time) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil && !date.IsZero() {
		return at.Sub(date)
	}
	return 0
}
