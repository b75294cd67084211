package harness

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

//go:embed guest
var guestFiles embed.FS

// guestPatience bounds each wait for the guest. Emulation on a busy machine is very slow.
const guestPatience = 15 * time.Minute

// Guest is an emulated machine with containerd and a kubelet. It needs no KVM, and can reach only the API server.
type Guest struct {
	folder string
	qemu   *Process

	mu      sync.Mutex // the guest runs one command at a time
	shell   net.Conn
	answers *bufio.Reader
}

// bootGuest forwards kubeletPort into the guest, and the kubernetes Service's address, 10.0.0.1, to apiPort.
func bootGuest(folder string, apiPort, kubeletPort int) (*Guest, error) {
	g := &Guest{folder: folder}
	if err := os.CopyFS(folder, guestFiles); err != nil {
		return nil, err
	}
	if _, err := Program("socat"); err != nil { // QEMU starts it for each connection to the API server
		return nil, err
	}
	built, err := g.buildOnce()
	if err != nil {
		return nil, err
	}
	g.qemu, err = Start(folder, "qemu-system-x86_64", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-accel", "tcg", "-cpu", "qemu64", "-smp", "1", "-m", "3G", "-kernel", built+"/kernel", "-initrd", built+"/initramfs",
		"-append", "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable no_timer_check norandmaps init_on_alloc=0",
		"-drive", "file="+built+"/disk,format=raw,if=virtio,snapshot=on",
		"-device", "virtio-serial", "-device", "virtserialport,chardev=sh", "-chardev", "socket,id=sh,path=sh.sock,server=on,wait=off",
		"-device", "virtio-net,netdev=net,romfile=", "-netdev", fmt.Sprintf("user,id=net,restrict=on,ipv6=off,net=10.0.0.0/24,"+
			"hostfwd=tcp:127.0.0.1:%[1]d-10.0.0.15:%[1]d,guestfwd=tcp:10.0.0.1:443-cmd:socat - TCP:127.0.0.1:%[2]d", kubeletPort, apiPort))
	if err != nil {
		return nil, err
	}
	if err := g.qemu.Await(g.connect); err != nil {
		g.qemu.Stop()
		return nil, err
	}
	return g, nil
}

func (g *Guest) connect() (err error) {
	g.shell, err = new(net.Dialer).DialContext(context.Background(), "unix", filepath.Join(g.folder, "sh.sock"))
	g.answers = bufio.NewReader(g.shell)
	return err
}

// buildOnce returns the cached folder that has the guest's kernel and disk, and builds it if its sources have changed.
func (g *Guest) buildOnce() (string, error) {
	kubelet, err := Program("kubelet")
	if err != nil {
		return "", err
	}
	sources := sha256.New()
	fmt.Fprintln(sources, kubelet)
	names, _ := fs.Glob(guestFiles, "guest/*") // neither this nor ReadFile can fail on embedded files
	for _, name := range names {
		content, _ := guestFiles.ReadFile(name)
		sources.Write(content)
	}
	built, err := cachePath(fmt.Sprintf("guest-%x", sources.Sum(nil)[:4]))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(built); err == nil {
		return built, nil
	}
	_, err = g.build("guest", kubelet, built)
	return built, err
}

func (g *Guest) build(args ...string) ([]byte, error) {
	var problems bytes.Buffer
	script := exec.CommandContext(context.Background(), "bash", append([]string{filepath.Join(g.folder, "guest", "build")}, args...)...)
	script.Stderr = &problems
	out, err := script.Output()
	if err != nil {
		return nil, fmt.Errorf("cannot build the %s; it needs Debian's cpio and e2fsprogs, and apt-get update: %w\n%s", args[0], err, &problems)
	}
	return out, nil
}

// Run runs a shell command in the guest as root, and returns its stdout and stderr together.
func (g *Guest) Run(command string, stdin []byte) (string, error) {
	code, out, err := g.exchange(command, stdin)
	if err != nil {
		return "", fmt.Errorf("the guest does not answer %q: %w\n%s", command, err, g.qemu.logTail())
	}
	if code != 0 {
		return out, fmt.Errorf("in the guest, %q exited %d:\n%s", command, code, out)
	}
	return out, nil
}

// exchange speaks the protocol that guest/init describes.
func (g *Guest) exchange(command string, stdin []byte) (code int, out string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.shell.SetDeadline(time.Now().Add(guestPatience)); err != nil {
		return 0, "", err
	}
	if _, err := fmt.Fprintf(g.shell, "%d %s\n%s", len(stdin), base64.StdEncoding.EncodeToString([]byte(command)), stdin); err != nil {
		return 0, "", err
	}
	var size int
	if _, err := fmt.Fscanln(g.answers, &code, &size); err != nil {
		return 0, "", err
	}
	answer := make([]byte, size)
	_, err = io.ReadFull(g.answers, answer)
	return code, string(answer), err
}

// LoadImage gives containerd an image of the files in a folder. The guest can pull nothing, so the tag must not be "latest".
func (g *Guest) LoadImage(name, root, entrypoint, user string) error {
	image, err := g.build("image", name, root, entrypoint, user)
	if err != nil {
		return err
	}
	_, err = g.Run("ctr -n k8s.io images import -", image)
	return err
}
