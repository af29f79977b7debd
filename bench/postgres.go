package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

var postgresSettings = []string{
	"listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=on", "synchronous_commit=on",
	"max_connections=600", "shared_buffers=1GB",
	// Upkeep must not fall into another contender's round. Vacuuming is done between rounds.
	"autovacuum=off", "checkpoint_timeout=1d", "max_wal_size=16GB",
}

type postgres struct {
	process   *process
	address   string
	databases int
}

func (p *postgres) url(database string) string {
	return "postgres://postgres@" + p.address + "/" + database + "?sslmode=disable"
}

// newDatabase returns the URL of an empty database, and starts the server for the first.
func (b *bench) newDatabase(ctx context.Context) (string, error) {
	if b.postgres == nil {
		if err := b.startPostgres(ctx); err != nil {
			return "", err
		}
	}
	b.postgres.databases++
	name := "peer" + strconv.Itoa(b.postgres.databases)
	return b.postgres.url(name), execute(ctx, b.postgres.url("postgres"), "CREATE DATABASE "+name)
}

func (b *bench) startPostgres(ctx context.Context) error {
	bin, err := b.findPostgres(ctx)
	if err != nil {
		return err
	}
	data, err := os.MkdirTemp(b.scratch, "postgres")
	if err != nil {
		return err
	}
	owner, err := unprivilegedOwner(data)
	if err != nil {
		return err
	}
	initdb, err := b.launch("initdb", syscall.SIGTERM, owner, filepath.Join(bin, "initdb"), "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C")
	if err != nil {
		return err
	}
	if err := initdb.finish(ctx); err != nil {
		return err
	}
	addresses, err := freeAddresses(ctx, 1)
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(addresses[0]) // A listener gave it.
	argv := []string{filepath.Join(bin, "postgres"), "-D", data, "-p", port}
	for _, setting := range postgresSettings {
		argv = append(argv, "-c", setting)
	}
	// SIGQUIT is its quickest shutdown that also ends its children.
	server, err := b.launch("postgres", syscall.SIGQUIT, owner, argv...)
	if err != nil {
		return err
	}
	b.postgres = &postgres{process: server, address: addresses[0]}
	if version, err := exec.CommandContext(ctx, argv[0], "--version").Output(); err == nil {
		fmt.Printf("  %s", version)
	}
	return server.await(ctx, func(ctx context.Context) error { return execute(ctx, b.postgres.url("postgres"), "SELECT 1") })
}

func (b *bench) findPostgres(ctx context.Context) (string, error) {
	if b.postgresBin != "" {
		return filepath.Abs(b.postgresBin)
	}
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	dir, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output()
	if err != nil {
		return "", errors.New("neither initdb nor pg_config is on PATH: install PostgreSQL, or name its programs' directory with -postgres")
	}
	return strings.TrimSpace(string(dir)), nil
}

// unprivilegedOwner gives a directory to the user that PostgreSQL is to run as, since it refuses root.
func unprivilegedOwner(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		if account, err = user.Lookup("nobody"); err != nil {
			return nil, err
		}
	}
	uid, badUser := strconv.Atoi(account.Uid)
	gid, badGroup := strconv.Atoi(account.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(badUser, badGroup, os.Chown(dir, uid, gid))
}

func execute(ctx context.Context, url, statement string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
