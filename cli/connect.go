package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
)

// kubeFlags are kubectl's connection flags.
type kubeFlags struct{ overrides clientcmd.ConfigOverrides }

func (a *app) connectionFlags() *pflag.FlagSet {
	g := newGroup("Connection")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.Namespace.LongName, names.CurrentContext.LongName, names.Timeout.LongName = "", "", "" // ours
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&a.kube.overrides, g, names)
	g.VisitAll(func(f *pflag.Flag) { f.Hidden = true })
	bind(g, &a.Kubeconfig, "kubeconfig", "", "FILE", asIs, "as for kubectl; in a pod, the default is its service account")
	bind(g, &a.Context, "context", "", "NAME", asIs, "the kubeconfig context to use")
	bind(g, &a.RequestTimeout, "request-timeout", "", "DURATION", parseRequestTimeout, "wait this long for each answer (default 15s)")
	return g
}

// cluster is a connection that has not been used yet.
type cluster struct {
	client    cleanup.Client
	name      string // for a person about to confirm
	namespace string // the context's
}

var errNoCluster = errors.New("no cluster is configured: set KUBECONFIG or --kubeconfig, or read a dump with -f FILE")

func (a *app) connect() (*cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = a.Kubeconfig.value, nil, false
	overrides := &a.kube.overrides
	overrides.CurrentContext = a.Context.value
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	} else if err != nil {
		return nil, usagef("cannot use the kubeconfig (see --kubeconfig and --context): %w", err)
	}
	c := &cluster{name: describeCluster(loader, overrides, config)}
	if c.namespace, _, err = loader.Namespace(); err != nil {
		return nil, usagef("cannot use the kubeconfig: %w", err)
	}
	if as := overrides.AuthInfo; as.Impersonate != "" { // which a pod's own configuration would ignore
		config.Impersonate = rest.ImpersonationConfig{UserName: as.Impersonate, UID: as.ImpersonateUID, Groups: as.ImpersonateGroups, Extra: config.Impersonate.Extra}
	}
	config.UserAgent = "jobsweep/" + a.Version
	newClient := a.NewClient
	if newClient == nil {
		newClient = cleanup.NewClient
	}
	if c.client, err = newClient(config); err != nil {
		return nil, fmt.Errorf("cannot set up the connection to %s: %w", c.name, err)
	}
	return c, nil
}

func describeCluster(loader clientcmd.ClientConfig, overrides *clientcmd.ConfigOverrides, config *rest.Config) string {
	server := config.Host
	if u, err := url.Parse(server); err == nil && u.User != nil {
		u.User = nil
		server = u.String()
	}
	raw, _ := loader.RawConfig() // it has just been loaded
	if context := cmp.Or(overrides.CurrentContext, raw.CurrentContext); context != "" {
		return text.Clean(fmt.Sprintf("%s (context %s)", server, context))
	}
	return text.Clean(server)
}
