package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// ControlPlane is etcd and kube-apiserver. It has no kubelet, so no pod ever runs.
type ControlPlane struct {
	Admin      kubernetes.Interface
	Config     *rest.Config // the admin's
	Kubeconfig string       // the admin's
	Port       int

	folder    string
	etcdURL   string
	nodeToken string
	apiServer *Process
	processes []*Process
}

func newControlPlane(folder string) *ControlPlane {
	return &ControlPlane{folder: folder, Port: FreePort(), etcdURL: "http://" + Loopback(FreePort()), nodeToken: rand.Text()}
}

// StartControlPlane keeps its files in a folder, which it creates. The flags are for the API server.
func StartControlPlane(folder string, flags ...string) (*ControlPlane, error) {
	c := newControlPlane(folder)
	if err := c.start(append(flags, "--disable-admission-plugins=ServiceAccount", "--kubelet-preferred-address-types=InternalIP")); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *ControlPlane) start(flags []string) error {
	token, peer := rand.Text(), "http://"+Loopback(FreePort())
	users := fmt.Appendf(nil, "%s,admin,admin,system:masters\n%s,system:node:%s,node,system:nodes\n", token, c.nodeToken, NodeName)
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err = errors.Join(err, os.MkdirAll(c.folder, 0o700), c.write("sa.key", key), c.write("tokens.csv", users)); err != nil {
		return err
	}
	if _, err := c.run("etcd", "--data-dir=etcd", "--quota-backend-bytes=8000000000", "--listen-client-urls="+c.etcdURL, "--advertise-client-urls="+c.etcdURL,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer); err != nil {
		return err
	}
	host := "https://" + Loopback(c.Port)
	c.apiServer, err = c.run("kube-apiserver", append(flags, "--etcd-servers="+c.etcdURL, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--secure-port="+strconv.Itoa(c.Port), "--endpoint-reconciler-type=none", "--cert-dir=certs", "--service-cluster-ip-range=10.0.0.0/24",
		"--token-auth-file=tokens.csv", "--authorization-mode=Node,RBAC", "--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
		"--service-account-issuer="+host)...)
	if err != nil {
		return err
	}
	return c.apiServer.Await(func() error { return c.connect(host, token) })
}

// RestartAPIServer kills the API server, and returns when a new one is ready on the same port.
func (c *ControlPlane) RestartAPIServer() (err error) {
	c.apiServer.Stop()
	if c.apiServer, err = c.run("kube-apiserver", c.apiServer.command.Args[1:]...); err != nil {
		return err
	}
	return c.apiServer.Await(c.ready)
}

func (c *ControlPlane) ready() error {
	_, err := c.Admin.Discovery().RESTClient().Get().AbsPath("/readyz").DoRaw(context.Background())
	return err
}

func (c *ControlPlane) connect(host, token string) error {
	ca, err := os.ReadFile(filepath.Join(c.folder, "certs", "apiserver.crt"))
	if err != nil {
		return err
	}
	c.Config = &rest.Config{Host: host, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: ca}, QPS: -1, WarningHandler: rest.NoWarnings{}}
	if c.Admin, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if err := c.ready(); err != nil {
		return err
	}
	c.Kubeconfig, err = c.KubeconfigFor(token)
	return err
}

func (c *ControlPlane) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(c.folder, name), data, 0o600)
}

func (c *ControlPlane) run(program string, args ...string) (*Process, error) {
	p, err := Start(c.folder, program, args...)
	if err == nil {
		c.processes = append(c.processes, p)
	}
	return p, err
}

// Controllers starts a kube-controller-manager with a list such as "garbagecollector,job".
func (c *ControlPlane) Controllers(list string, flags ...string) (*Process, error) {
	return c.run("kube-controller-manager", append(flags, "--kubeconfig="+c.Kubeconfig, "--controllers="+list, "--leader-elect=false", "--secure-port=0")...)
}

// Stop ends every process of the control plane.
func (c *ControlPlane) Stop() {
	for _, p := range c.processes {
		p.Stop()
	}
}

// KubeconfigFor writes a kubeconfig for a token, and returns its path.
func (c *ControlPlane) KubeconfigFor(token string) (string, error) {
	return c.writeKubeconfig(c.Config.Host, c.Config.CAData, token)
}

func (c *ControlPlane) writeKubeconfig(server string, ca []byte, token string) (string, error) {
	path := filepath.Join(c.folder, fmt.Sprintf("kubeconfig-%s", rand.Text()))
	return path, clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"local": {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*api.AuthInfo{"local": {Token: token}},
		Contexts:       map[string]*api.Context{"local": {Cluster: "local", AuthInfo: "local"}},
		CurrentContext: "local",
	}, path)
}
