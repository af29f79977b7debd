//go:build linux

package torture

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

const size = 3

var users = []string{"ledger", "admin", "service", "support", "operator1", "operator2", "auditor", "projector"}

// cluster is the processes, and the links between them.
type cluster struct {
	dir string
	// host is a loopback address of this run's own, so that no other program takes a killed process's port.
	host     string
	password string
	env      []string
	crashed  func(name string, cause error)

	segmentRecords int

	nodes, ledgers [size]*process
	projector      *process
	nodeAddresses  [size]string
	ledgerURLs     [size]string
	// routes[i][j] is how node i dials node j, and clients[i][j] how ledger i does.
	routes, clients [size][size]*link

	links    []*link
	reserved []net.Listener
	conns    []*nats.Conn
	err      error
}

// build compiles the programs. It must be run within the module.
func build(ctx context.Context, dir string) error {
	const module = "github.com/opledger/opledger"
	root, err := command(ctx, nil, "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return fmt.Errorf("run this within the repository: %w", err)
	}
	shipped, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(root)), "nats.conf"))
	if err != nil {
		return err
	}
	programs := []string{module + "/cmd/ledger", module + "/cmd/projector", "github.com/nats-io/nats-server/v2"}
	if output, err := command(ctx, nil, append([]string{"go", "build", "-o", dir + "/"}, programs...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, output)
	}
	return os.WriteFile(filepath.Join(dir, "nats.conf"), shipped, 0o600)
}

// newCluster writes every process's settings. It starts none. Close it even if it fails.
func newCluster(ctx context.Context, dir string, segmentRecords int, at *providerSide, crashed func(string, error)) (*cluster, error) {
	pid := os.Getpid()
	c := &cluster{dir: dir, host: fmt.Sprintf("127.%d.%d.%d", 1+pid>>16, pid>>8&255, pid&255), password: "p" + rand.Text(), crashed: crashed}
	c.segmentRecords, c.err = segmentRecords, c.mountArchive(true)
	for _, user := range users {
		c.env = append(c.env, strings.ToUpper(user)+"_NATS_PASSWORD="+c.password)
	}
	var routeAddresses [size]string
	for i := range size {
		c.nodeAddresses[i], routeAddresses[i] = c.reserve(ctx), c.reserve(ctx)
	}
	for i := range size {
		c.addNode(ctx, i, routeAddresses)
		c.addLedger(ctx, i, at)
	}
	console := c.reserve(ctx)
	c.projector = c.process("projector", console, "/healthz", "projector", "run", "--listen", console, "--config", c.readerSettings("projector"))
	for _, listener := range c.reserved {
		listener.Close()
	}
	return c, c.err
}

func (c *cluster) addNode(ctx context.Context, i int, routeAddresses [size]string) {
	routes := []string{strconv.Quote("nats://" + routeAddresses[i])}
	for j := range size {
		if j != i {
			c.routes[i][j] = c.link(ctx, routeAddresses[j])
			routes = append(routes, strconv.Quote("nats://"+c.routes[i][j].address))
		}
	}
	// Nodes and clients dial what a node advertises, which would take them around the links.
	name, monitor, nowhere := fmt.Sprintf("nats%d", i), c.reserve(ctx), c.reserve(ctx)
	settings := c.write(name+".conf", `include nats.conf
server_name: %s
listen: %q
http: %q
store_dir: %q
cluster {name: ledger, listen: %q, advertise: %q, no_advertise: true, routes: [%s]}
`, name, c.nodeAddresses[i], monitor, filepath.Join(c.dir, name), routeAddresses[i], nowhere, strings.Join(routes, ", "))
	c.nodes[i] = c.process(name, monitor, "/healthz", "nats-server", "-c", settings)
}

func (c *cluster) addLedger(ctx context.Context, i int, at *providerSide) {
	var urls []string
	for j := range size {
		c.clients[i][j] = c.link(ctx, c.nodeAddresses[j])
		urls = append(urls, "nats://"+c.clients[i][j].address)
	}
	name, listen := fmt.Sprintf("ledger%d", i), c.reserve(ctx)
	settings := c.write(name+".toml", `namespace = %[1]q
[nats]
url = %[2]q
replicas = 3
user = "ledger"
password = "${LEDGER_NATS_PASSWORD}"
[http]
listen = %[3]q
[retry]
max_attempts = 10
initial = "100ms"
max = "2s"
timeout = %[4]q
first_query = "1s"
cancel_after = "10s"
[accounts.%[5]s]
provider = "stripe"
base_url = %[6]q
api_key = %[7]q
webhook_secrets = [%[8]q]
rate = 500
[accounts.%[9]s]
provider = "adyen"
base_url = "%[10]s/v72"
api_key = %[7]q
webhook_secrets = [%[11]q]
merchant_account = %[12]q
return_url = "https://shop.example/return"
rate = 500
%[13]s`, namespace, strings.Join(urls, ","), listen, attemptTimeout,
		accounts[sandbox.Stripe], at.stripe.URL, apiKey(i), sandbox.DefaultStripeWebhookSecret,
		accounts[sandbox.Adyen], at.adyen.URL, sandbox.DefaultAdyenWebhookSecret, sandbox.DefaultAdyenMerchantAccount, c.archiveSettings(name))
	c.ledgerURLs[i] = "http://" + listen
	c.ledgers[i] = c.process(name, listen, "/readyz", "ledger", "serve", "--config", settings)
}

func (c *cluster) readerSettings(user string) string {
	return c.write(user+".toml", "namespace = %q\n[nats]\nurl = %q\nuser = %q\npassword = \"${%s_NATS_PASSWORD}\"\n%s",
		namespace, strings.Join(c.nodeAddresses[:], ","), user, strings.ToUpper(user), c.archiveSettings(user))
}

func (c *cluster) process(name, address, readyPath, program string, args ...string) *process {
	return &process{
		name: name, args: append([]string{filepath.Join(c.dir, program)}, args...), env: c.env,
		logPath: filepath.Join(c.dir, name+".log"), readyURL: "http://" + address + readyPath, crashed: c.crashed,
	}
}

func (c *cluster) write(name, format string, values ...any) string {
	path := filepath.Join(c.dir, name)
	c.err = errors.Join(c.err, os.WriteFile(path, fmt.Appendf(nil, format, values...), 0o600))
	return path
}

// reserve holds a port until every address has been chosen.
func (c *cluster) reserve(ctx context.Context) string {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.host+":0")
	if err != nil {
		c.err = errors.Join(c.err, err)
		return ""
	}
	c.reserved = append(c.reserved, listener)
	return listener.Addr().String()
}

func (c *cluster) link(ctx context.Context, target string) *link {
	l, err := newLink(ctx, c.host, target)
	if c.err = errors.Join(c.err, err); err == nil {
		c.links = append(c.links, l)
	}
	return l
}

// connect signs in to whichever node answers, past the links.
func (c *cluster) connect(user string) (*nats.Conn, error) {
	conn, err := streams.Connect(streams.Connection{URL: strings.Join(c.nodeAddresses[:], ","), User: user, Password: c.password},
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err == nil {
		c.conns = append(c.conns, conn)
	}
	return conn, err
}

// exec runs one of the programs to its end.
func (c *cluster) exec(ctx context.Context, program string, args ...string) error {
	output, err := command(ctx, c.env, append([]string{filepath.Join(c.dir, program)}, args...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s %s: %w: %s", program, args[0], err, output[max(0, len(output)-2000):])
	}
	return nil
}

func (c *cluster) processes() []*process {
	return append(append(c.nodes[:size:size], c.ledgers[:]...), c.projector)
}

func (c *cluster) close() {
	for _, conn := range c.conns {
		conn.Close()
	}
	for _, p := range c.processes() {
		p.kill()
	}
	for _, l := range c.links {
		l.close()
	}
}
