// Package cluster runs a private Kubernetes control plane on loopback, and ttlgc against it.
// It never reads the user's kubeconfig. The Makefile names the programs in E2E_* variables.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Options vary a control plane.
type Options struct {
	APIServerFlags []string
	// Environment is added to that of etcd, the API server and the controller managers.
	Environment []string
	// Seed writes to etcd before the API server first starts.
	Seed func(ctx context.Context, etcdURL string) error

	forNode bool
}

// Cluster is etcd and kube-apiserver, and any controller managers started on them.
type Cluster struct {
	Dir        string // Stop removes it.
	Admin      *rest.Config
	Kubeconfig string // the administrator's
	Dynamic    dynamic.Interface
	// REST is for the core API, and with AbsPath for any other. The typed clientset would make the demo far slower to compile.
	REST *rest.RESTClient
	// ControllerFlags are for each kube-controller-manager that is started from now on.
	ControllerFlags []string

	options   Options
	etcdURL   string
	etcdPeer  string
	etcd      *Process
	apiServer *Process
	processes []*Process
	servers   []*httptest.Server
}

// Tool returns the path that an E2E_* variable holds.
func Tool(variable string, elements ...string) string {
	return filepath.Join(append([]string{os.Getenv(variable)}, elements...)...)
}

// Start returns once the API server is ready. No controller runs yet.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if os.Getenv("E2E_K8S_BIN") == "" || os.Getenv("E2E_ETCD") == "" || os.Getenv("E2E_ROOT") == "" {
		return nil, errors.New("run this through make, which fetches the control plane and sets E2E_K8S_BIN, E2E_ETCD and E2E_ROOT")
	}
	dir, err := os.MkdirTemp("", "ttlgc-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, options: options}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	address := FreeAddress()
	if c.options.forNode {
		address = nodeIP + ":443"
	}
	c.Admin = &rest.Config{Host: "https://" + address, BearerToken: rand.Text(), QPS: -1, WarningHandler: rest.NoWarnings{}}
	if c.Admin.CAData, err = c.writeCredentials(); err != nil {
		return err
	}
	if err := c.writeFrontProxyCertificate(); err != nil {
		return err
	}
	if c.Kubeconfig, err = c.WriteKubeconfig(c.Admin); err != nil {
		return err
	}
	if c.REST, err = newRESTClient(c.Admin); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(c.Admin); err != nil {
		return err
	}
	c.etcdURL, c.etcdPeer = "http://"+FreeAddress(), "http://"+FreeAddress()
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	if c.options.Seed != nil {
		if err := c.options.Seed(ctx, c.etcdURL); err != nil {
			return fmt.Errorf("seeding etcd: %w", err)
		}
	}
	return c.StartAPIServer(ctx)
}

func newRESTClient(config *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientFor(config)
}

func (c *Cluster) etcdDir() string { return filepath.Join(c.Dir, "etcd") }

func (c *Cluster) startEtcd(ctx context.Context) (err error) {
	peer := c.etcdPeer
	c.etcd, err = c.Spawn(c.options.Environment, Tool("E2E_ETCD"),
		"--data-dir="+c.etcdDir(), "--listen-client-urls="+c.etcdURL, "--advertise-client-urls="+c.etcdURL,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
		"--unsafe-no-fsync", "--quota-backend-bytes=8589934592", "--log-level=warn")
	if err != nil {
		return err
	}
	return c.etcd.Await(ctx, func() bool { return Healthy(ctx, c.etcdURL+"/health") })
}

// StartAPIServer starts the API server, at the same address each time.
func (c *Cluster) StartAPIServer(ctx context.Context) (err error) {
	file := func(name string) string { return filepath.Join(c.Dir, name) }
	host, port, _ := strings.Cut(strings.TrimPrefix(c.Admin.Host, "https://"), ":")
	podFlags := []string{"--disable-admission-plugins=ServiceAccount"}
	if c.options.forNode {
		podFlags = c.nodeFlags()
	}
	c.apiServer, err = c.Spawn(c.options.Environment, Tool("E2E_K8S_BIN", "kube-apiserver"), slices.Concat([]string{
		"--etcd-servers=" + c.etcdURL, "--bind-address=" + host, "--advertise-address=" + host,
		"--secure-port=" + port, "--endpoint-reconciler-type=none", "--authorization-mode=RBAC",
		"--tls-cert-file=" + file(certFile), "--tls-private-key-file=" + file(keyFile), "--token-auth-file=" + file(tokenFile),
		"--service-account-key-file=" + file(keyFile), "--service-account-signing-key-file=" + file(keyFile),
		"--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.0.0.0/24",
		"--requestheader-client-ca-file=" + file(certFile), "--requestheader-allowed-names=" + FrontProxyName,
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + file(proxyFile), "--proxy-client-key-file=" + file(proxyFile),
	}, podFlags, c.options.APIServerFlags)...)
	if err != nil {
		return err
	}
	return c.apiServer.Await(ctx, func() bool {
		// The default Namespace is made just after the server first says that it is ready.
		return !slices.ContainsFunc([]string{"/readyz", "/api/v1/namespaces/default"}, func(path string) bool {
			return c.REST.Get().AbsPath(path).MaxRetries(0).Timeout(5*time.Second).Do(ctx).Error() != nil
		})
	})
}

// KillAPIServer ends the API server as a crash would.
func (c *Cluster) KillAPIServer() { c.apiServer.Kill() }

// StartControllers runs kube-controller-manager with the named controllers.
func (c *Cluster) StartControllers(names ...string) (*Process, error) {
	return c.Spawn(c.options.Environment, Tool("E2E_K8S_BIN", "kube-controller-manager"), append([]string{
		"--kubeconfig=" + c.Kubeconfig, "--controllers=" + strings.Join(names, ","), "--leader-elect=false", "--secure-port=0",
	}, c.ControllerFlags...)...)
}

// StartKubeGC starts Kubernetes' garbage collector and any other controllers, and waits until it has finished a cascade.
func (c *Cluster) StartKubeGC(ctx context.Context, others ...string) (*Process, error) {
	kubeGC, err := c.StartControllers(append(others, "garbagecollector")...)
	if err != nil {
		return nil, err
	}
	if _, err := c.TimeCascade(ctx, metav1.DeletePropagationForeground); err != nil {
		return nil, fmt.Errorf("waiting for the garbage collector: %w\n%s", err, kubeGC.LogTail())
	}
	return kubeGC, nil
}

// Stop kills every process that was started here, and removes the files.
func (c *Cluster) Stop() {
	for _, process := range slices.Backward(c.processes) {
		process.Kill()
	}
	for _, server := range c.servers {
		server.CloseClientConnections()
		server.Close()
	}
	_ = os.RemoveAll(c.Dir)
}

// Poll waits for done, until ctx ends or limit passes.
func Poll(ctx context.Context, limit time.Duration, done func() bool) error {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, limit, true, func(context.Context) (bool, error) { return done(), nil })
}

// Fetch returns the body of a reply with status 200.
func Fetch(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return Send(request)
}

// Send makes a plain HTTP request, and returns the body of a successful reply.
func Send(request *http.Request) ([]byte, error) {
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s: %s", request.URL, response.Status, body)
	}
	return body, err
}

// Healthy reports whether url answers with success.
func Healthy(ctx context.Context, url string) bool {
	_, err := Fetch(ctx, url)
	return err == nil
}

// TenfoldBudget, as ControllerFlags, gives the garbage collector ten times its default 40 requests a second.
func TenfoldBudget() []string { return []string{"--kube-api-qps=200", "--kube-api-burst=300"} }
