// Package browser drives a headless Chromium, to test the report's page and to take its picture.
package browser

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-rod/rod/lib/cdp"
	"github.com/go-rod/rod/lib/proto"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

// ErrNone says that the machine has no browser.
var ErrNone = errors.New("no Chromium or Chrome is on PATH, and CHROMIUM names none")

// Browser has one tab. It is a client for the calls of rod's package proto.
type Browser struct {
	*cdp.Client
	ctx     context.Context
	process *cluster.Process
	session proto.TargetSessionID

	mutex                sync.Mutex // It guards the two lists.
	requests, complaints []string
}

// Find returns the program that CHROMIUM names, or else one on PATH.
func Find() (string, error) {
	if named := os.Getenv("CHROMIUM"); named != "" {
		return exec.LookPath(named)
	}
	for _, name := range []string{"chromium", "google-chrome", "chromium-browser"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", ErrNone
}

// Start runs a browser with a new profile, as one of the cluster's processes.
func Start(ctx context.Context, c *cluster.Cluster) (*Browser, error) {
	program, err := Find()
	if err != nil {
		return nil, err
	}
	profile, err := os.MkdirTemp(c.Dir, "browser-")
	if err != nil {
		return nil, err
	}
	// The browser's own services would call home. With no name to be resolved, those that no flag turns off cannot.
	flags := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-extensions", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--hide-scrollbars", "--disable-lcd-text", "--remote-debugging-port=0", "--user-data-dir=" + profile, "about:blank"}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // It refuses to start as root otherwise.
	}
	b := &Browser{ctx: ctx}
	if b.process, err = c.Spawn(nil, program, flags...); err != nil {
		return nil, err
	}
	var portAndPath []string
	err = b.process.Await(ctx, func() bool {
		text, _ := os.ReadFile(filepath.Join(profile, "DevToolsActivePort")) // It is missing until the browser listens.
		portAndPath = strings.Fields(string(text))
		return len(portAndPath) == 2
	})
	if err != nil {
		return nil, err
	}
	if b.Client, err = cdp.StartWithURL(ctx, "ws://127.0.0.1:"+portAndPath[0]+portAndPath[1], nil); err != nil {
		return nil, err
	}
	go b.listen()
	return b, b.openTab()
}

func (b *Browser) openTab() error {
	tab, err := proto.TargetCreateTarget{URL: "about:blank"}.Call(b)
	if err != nil {
		return err
	}
	attached, err := proto.TargetAttachToTarget{TargetID: tab.TargetID, Flatten: true}.Call(b)
	if err != nil {
		return err
	}
	b.session = attached.SessionID
	return errors.Join(proto.NetworkEnable{}.Call(b), proto.LogEnable{}.Call(b), proto.RuntimeEnable{}.Call(b))
}

// listen ends with the connection.
func (b *Browser) listen() {
	for event := range b.Event() {
		b.mutex.Lock()
		switch event.Method {
		case proto.NetworkRequestWillBeSent{}.ProtoEvent():
			var sent struct{ Request struct{ URL string } }
			_ = json.Unmarshal(event.Params, &sent) // A request counts even without its address.
			b.requests = append(b.requests, sent.Request.URL)
		case proto.LogEntryAdded{}.ProtoEvent(), proto.RuntimeExceptionThrown{}.ProtoEvent():
			b.complaints = append(b.complaints, string(event.Params))
		}
		b.mutex.Unlock()
	}
}

// GetSessionID sends proto's calls to the tab.
func (b *Browser) GetSessionID() proto.TargetSessionID { return b.session }

// GetContext bounds proto's calls.
func (b *Browser) GetContext() context.Context { return b.ctx }

// Close lets the browser end its helper processes, which would go on writing to the profile if it were killed.
func (b *Browser) Close() error {
	b.process.Terminate()
	return cluster.Poll(context.WithoutCancel(b.ctx), time.Minute, b.process.Exited)
}

// Traffic returns what the open page has asked for, itself included, and the errors and refusals that the browser has logged for it.
func (b *Browser) Traffic() (requests, complaints []string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.requests), slices.Clone(b.complaints)
}
