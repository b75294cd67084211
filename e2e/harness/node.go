package harness

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
)

// NodeName is the name of a Cluster's one node.
const NodeName = "localhost"

// Cluster is a whole control plane and one node, in a Guest, whose pods really run.
type Cluster struct {
	*ControlPlane
	Guest *Guest
}

// StartCluster returns once the node takes pods. kubeletConfig is lines of YAML for the KubeletConfiguration.
func StartCluster(folder, kubeletConfig string) (*Cluster, error) {
	c := &Cluster{ControlPlane: newControlPlane(folder)}
	if err := c.start(kubeletConfig); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(kubeletConfig string) (err error) {
	if err := os.MkdirAll(c.folder, 0o700); err != nil {
		return err
	}
	kubeletPort := FreePort()
	if c.Guest, err = bootGuest(c.folder, c.Port, kubeletPort); err != nil {
		return err
	}
	c.processes = append(c.processes, c.Guest.qemu)
	certificate, key, err := clientCertificate()
	if err = errors.Join(err, c.write("client.crt", certificate), c.write("client.key", key)); err != nil {
		return err
	}
	if err := c.startControlPlane(); err != nil {
		return err
	}
	if err := c.startKubelet(kubeletPort, certificate, kubeletConfig); err != nil {
		return err
	}
	return Eventually(guestPatience, c.takesPods)
}

func (c *Cluster) startControlPlane() error {
	if err := c.ControlPlane.start([]string{
		"--kubelet-preferred-address-types=Hostname", "--kubelet-client-certificate=client.crt", "--kubelet-client-key=client.key",
	}); err != nil {
		return err
	}
	if _, err := c.run("kube-scheduler", "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0"); err != nil {
		return err
	}
	// The long grace period keeps a slow or stopped kubelet from being taken for a lost node.
	_, err := c.Controllers("*", "--root-ca-file=certs/apiserver.crt", "--flex-volume-plugin-dir="+filepath.Join(c.folder, "flex"), "--node-monitor-grace-period=1h")
	return err
}

func (c *Cluster) startKubelet(port int, clientCA []byte, moreConfig string) error {
	path, err := c.writeKubeconfig("https://10.0.0.1", c.Config.CAData, c.nodeToken)
	if err != nil {
		return err
	}
	kubeconfig, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	config := fmt.Appendf(nil, `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
port: %d
authentication: {x509: {clientCAFile: /etc/node/client.crt}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
%s
`, port, moreConfig)
	for name, content := range map[string][]byte{"kubeconfig": kubeconfig, "client.crt": clientCA, "kubelet.yaml": config} {
		if _, err := c.Guest.Run("cat >/etc/node/"+name, content); err != nil {
			return err
		}
	}
	_, err = c.Guest.Run("service kubelet start", nil)
	return err
}

// takesPods passes once the node has lost the taint that it has until it is ready.
func (c *Cluster) takesPods() error {
	node, err := c.Admin.CoreV1().Nodes().Get(context.Background(), NodeName, metav1.GetOptions{})
	if err == nil && len(node.Spec.Taints) > 0 {
		return fmt.Errorf("the node has the taints %v", node.Spec.Taints)
	}
	return err
}

// clientCertificate is what the API server shows to the kubelet. It signs itself, so it is the kubelet's CA too.
func clientCertificate() (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kube-apiserver"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, nil, err
	}
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key, err
}
