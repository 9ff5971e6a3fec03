package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
)

const serveCommand = "serve-archive"

const serveUsage = `ttlgc serve-archive serves the aggregated API archive.ttlgc.dev/v1, through which tenants read
their records with nothing but a kubeconfig. It writes only to forget a run.

Usage:
  ttlgc serve-archive --archive URL --tls-cert-file FILE --tls-private-key-file FILE [flags]

Flags:
`

type serveOptions struct {
	commonOptions
	records           *archive.Archive
	certFile, keyFile string
	shutdownDelay     time.Duration
}

func parseServeFlags(args []string, help io.Writer) (*serveOptions, error) {
	o, flags := &serveOptions{}, newFlagSet(serveUsage, help)
	o.addConnectionFlags(flags)
	location := flags.String("archive", "", "`URL` of the store: s3://bucket/prefix or file:///path")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8443", "`address` of the API, /healthz and /readyz")
	flags.StringVar(&o.certFile, "tls-cert-file", "", "`file` with the server's certificate, read again when it changes")
	flags.StringVar(&o.keyFile, "tls-private-key-file", "", "`file` with its key")
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay", 0,
		"go on serving for this `duration` after SIGTERM, until no request is routed here")
	o.addLogFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	errs := o.check(flags)
	for _, name := range []string{"archive", "tls-cert-file", "tls-private-key-file"} {
		if !flags.Changed(name) {
			errs = append(errs, fmt.Errorf("--%s is required", name))
		}
	}
	if *location != "" {
		var err error
		if o.records, err = archive.Open(*location); err != nil {
			errs = append(errs, fmt.Errorf("--archive: %w", err))
		}
	}
	return o, errors.Join(errs...)
}

func serve(ctx context.Context, options *serveOptions) error {
	const drainTimeout = 10 * time.Second
	log := newLogger(options.logLevel, options.logFormat)
	followMemoryLimit(ctx, memlimit.FromCgroup, log)
	connection, _, err := options.connection()
	if err != nil {
		return err
	}
	api, err := archiveapi.NewServer(options.records, connection, log)
	if err != nil {
		return err
	}
	tlsConfig, err := archiveapi.TLSConfig(options.certFile, options.keyFile, log)
	if err != nil {
		return fmt.Errorf("--tls-cert-file and --tls-private-key-file: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", options.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	handshakeLog, _ := zap.NewStdLogAt(log, zap.DebugLevel) // It fails only for an unknown level.
	server := &http.Server{
		Handler: api, TLSConfig: tlsConfig, ErrorLog: handshakeLog,
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 256 << 10,
	}
	log.Info("serving the archive", zap.String("version", version), zap.Stringer("archive", options.records),
		zap.Stringer("listen", listener.Addr()))

	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { api.Run(ctx) })
	running.Go(func() {
		<-ctx.Done()
		time.Sleep(options.shutdownDelay)
		draining, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		_ = server.Shutdown(draining) // What has not ended by then ends with the process.
	})
	err = server.ServeTLS(listener, "", "")
	stop()
	running.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
