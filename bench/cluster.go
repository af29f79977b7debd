package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// cluster is one or more NATS servers outside the ledger.
type cluster struct {
	nodes []*process
	// url is the first node's, which the ledger and the load both connect to.
	url string
}

// serveNATS is nats-server, at the version that the ledger embeds.
func serveNATS(_ context.Context, args []string) error {
	options, err := server.ProcessConfigFile(args[0])
	if err != nil {
		return err
	}
	node, err := server.NewServer(options)
	if err != nil {
		return err
	}
	node.ConfigureLogger()
	node.Start()
	node.WaitForShutdown()
	return nil
}

func (b *bench) startCluster(ctx context.Context, size int) (*cluster, error) {
	addresses, err := freeAddresses(ctx, 3*size)
	if err != nil {
		return nil, err
	}
	clients, monitors, routes := addresses[:size], addresses[size:2*size], addresses[2*size:]
	c := &cluster{url: "nats://" + clients[0]}
	for i := range size {
		name := fmt.Sprintf("nats%d", i+1)
		dir, err := os.MkdirTemp(b.scratch, name)
		if err != nil {
			return nil, err
		}
		settings := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {store_dir: %q, sync_interval: always}\n", name, clients[i], monitors[i], dir)
		if size > 1 {
			settings += fmt.Sprintf("cluster {name: bench, listen: %q, routes: [\"nats://%s\"]}\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		file := filepath.Join(dir, "nats.conf")
		if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
			return nil, err
		}
		node, err := b.start(name, self, "nats", file)
		if err != nil {
			return nil, err
		}
		c.nodes = append(c.nodes, node)
	}
	for i, node := range c.nodes {
		if err := node.awaitURL(ctx, "http://"+monitors[i]+"/healthz"); err != nil {
			return nil, err
		}
	}
	return c, nil
}
