// Command ttlgc is the daemon that deletes finished workloads once their TTL has passed.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA certificates, and a bucket needs them.
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/cmd/ttlgc/internal/source"
	"github.com/ttlgc/ttlgc/gc"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// version is set by the linker.
var version = "devel"

func main() {
	command, name, err := parseCommand(os.Args[1:])
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return
	case err != nil:
		fmt.Fprintf(os.Stderr, "ttlgc: %v\nRun '%s --help' for usage.\n", err, name)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := command(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "ttlgc: %v\n", err)
		os.Exit(1)
	}
}

// parseCommand returns what to run, and how that is typed.
func parseCommand(args []string) (command func(context.Context) error, name string, err error) {
	if len(args) > 0 && args[0] == serveCommand {
		options, err := parseServeFlags(args[1:], os.Stdout)
		return func(ctx context.Context) error { return serve(ctx, options) }, "ttlgc " + serveCommand, err
	}
	options, err := parseFlags(args, os.Stdout)
	return func(ctx context.Context) error {
		if options.version {
			fmt.Println("ttlgc", version)
			return nil
		}
		return run(ctx, options)
	}, "ttlgc", err
}

func run(ctx context.Context, options *options) error {
	fitHeadroom(ctx)
	log := newLogger(options.logLevel, options.logFormat)
	followMemoryLimit(ctx, memlimit.FromCgroup, log)
	connection, ownNamespace, err := options.connection()
	if err != nil {
		return err
	}
	ownNamespace = cmp.Or(options.leaderElectNamespace, ownNamespace)
	client, err := informers.NewClient(informers.WithWindow(connection, listWindow))
	if err != nil {
		return err
	}
	registry := metrics.New(version, options.metricsByNamespace)
	registry.ObserveClients()
	configSource := source.New(source.Options{
		File: options.configFile, ConfigMap: options.configMapName(), Approved: options.approved, Archive: options.archive.url != "",
		Client: client, Logger: log, Metrics: registry,
	})
	config, err := configSource.Load(ctx)
	if err != nil {
		return err
	}
	var election *election
	if options.leaderElect {
		election = newElection(client, ownNamespace, log)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", options.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	collectorOptions := gc.Options{
		Client: client, Config: config, ConfigSource: configSource, Namespaces: options.namespaces, Workers: options.workers,
		DryRun: options.dryRun, Clock: clock.RealClock{}, Logger: log, Metrics: registry,
		ProbeNamespace: cmp.Or(options.configMapName().Namespace, ownNamespace),
		Archive:        options.archive.options, OmittedSchedulers: options.omitRights,
	}
	if reports := configSource.StatusWriter(options.describe(ownNamespace)); reports != nil {
		defer reports.SignOff()
		collectorOptions.Reports = reports
	}
	collector := gc.New(collectorOptions)
	configSource.Attach(collector)
	log.Info("starting", zap.String("version", version), zap.String("server", connection.Host),
		zap.Stringer("listen", listener.Addr()), zap.String("configHash", config.Hash()),
		zap.Bool("dryRun", options.dryRun || config.DryRun()))

	server := &http.Server{Handler: registry.Handler(collector.Alive, collector.Ready), ReadHeaderTimeout: 10 * time.Second}
	var running sync.WaitGroup
	running.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("metrics and probes are no longer served", zap.Error(err))
		}
	})
	running.Go(func() { configSource.Run(ctx) })
	if election == nil {
		collector.SetLeader(true)
	} else {
		running.Go(func() { election.campaign(ctx, collector.SetLeader) })
	}
	collector.Run(ctx)
	_ = server.Close()
	running.Wait()
	if election != nil {
		election.resign() // The last worker has stopped by now.
	}
	log.Info("stopped")
	return nil
}

// describe returns what the status says of the flags.
func (o *options) describe(leaseNamespace string) source.Daemon {
	daemon := source.Daemon{Version: version, Namespaces: o.namespaces, DryRun: o.dryRun, ArchiveLogs: o.archive.logs}
	if o.leaderElect {
		daemon.Lease = types.NamespacedName{Namespace: leaseNamespace, Name: leaseName}
	}
	return daemon
}
