// Command download fetches a tool for Linux from its project's own release, for the Makefile on a machine without conda.
// It needs only the standard library, and so no module has to be fetched first.
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// fileTimeout lets the largest file, of about 100 MB, through at 0.5 Mbit/s.
const fileTimeout = 30 * time.Minute

func main() {
	tools := flag.String("tools", ".", "the `folder` in which to make TOOL-VERSION")
	tool := flag.String("tool", "", "the tool's name")
	version := flag.String("version", "", "the tool's version")
	arch := flag.String("arch", runtime.GOARCH, "amd64 or arm64")
	mirror := flag.String("mirror", "", "fetch https://HOST/PATH from `URL`/HOST/PATH")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	files, err := release(*tool, *version, *arch)
	if err == nil {
		err = install(ctx, *mirror, files, filepath.Join(*tools, *tool+"-"+*version))
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "Cannot download %s %s: %v\n", *tool, *version, err)
		os.Exit(1)
	}
}

// install gives the folder its name last, so that make never takes a part of a tool for the whole.
func install(ctx context.Context, mirror string, files []file, folder string) error {
	if err := os.MkdirAll(filepath.Dir(folder), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(folder), ".partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	staged := filepath.Join(partial, "tool")
	for _, f := range files {
		content, err := getVerified(ctx, mirror, f)
		if err != nil {
			return err
		}
		if err := unpack(content, f.programs, staged); err != nil {
			return fmt.Errorf("unpacking %s: %w", path.Base(f.address), err)
		}
	}
	// A folder of this name lacks the program that make wants, as after a failure of conda.
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	return os.Rename(staged, folder)
}

func getVerified(ctx context.Context, mirror string, f file) ([]byte, error) {
	source, err := locate(mirror, f.address)
	if err != nil {
		return nil, err
	}
	list := source.JoinPath("..", f.checksums)
	checksums, err := get(ctx, list)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	if path.Ext(f.checksums) == ".md5" { // SeaweedFS publishes nothing stronger.
		hash = md5.New()
	}
	want, err := hex.DecodeString(digestOf(path.Base(f.address), string(checksums)))
	if err != nil || len(want) != hash.Size() {
		return nil, fmt.Errorf("%s has no checksum for %s", list.Redacted(), path.Base(f.address))
	}
	content, err := get(ctx, source)
	if err != nil {
		return nil, err
	}
	hash.Write(content)
	if got := hash.Sum(nil); !bytes.Equal(got, want) {
		return nil, fmt.Errorf("%s has the checksum %x, but %s says %x", source.Redacted(), got, f.checksums, want)
	}
	return content, nil
}

func locate(mirror, address string) (*url.URL, error) {
	if mirror == "" {
		return url.Parse("https://" + address)
	}
	root, err := url.Parse(strings.TrimSpace(mirror))
	if err != nil || root.Host == "" || root.Scheme != "http" && root.Scheme != "https" {
		return nil, errors.New("TOOLS_MIRROR must be a URL that begins with https:// or http://")
	}
	return root.JoinPath(address), nil
}

// digestOf reads a bare digest, or the lines that sha256sum prints. runc's have a signature round them.
func digestOf(name, checksums string) string {
	if words := strings.Fields(checksums); len(words) == 1 {
		return words[0]
	}
	for line := range strings.Lines(checksums) {
		if words := strings.Fields(line); len(words) == 2 && path.Base(strings.TrimPrefix(words[1], "*")) == name {
			return words[0]
		}
	}
	return ""
}

func get(ctx context.Context, source *url.URL) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.String(), nil)
	if err != nil {
		return nil, err
	}
	// Go would otherwise decompress an archive that a mirror labels as gzip, and its checksum would not match.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %d %s", source.Redacted(), response.StatusCode, http.StatusText(response.StatusCode))
	}
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("%s was cut off after %d bytes: %w", source.Redacted(), len(content), cmp.Or(context.Cause(ctx), err))
	}
	return content, nil
}

// unpack writes only the programs that are asked for, so an archive's own paths never reach the disk.
func unpack(content []byte, programs map[string]string, folder string) error {
	if name, bare := programs[""]; bare {
		return writeProgram(filepath.Join(folder, name), bytes.NewReader(content))
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return err
	}
	missing := maps.Clone(programs)
	for archive := tar.NewReader(unzipped); len(missing) > 0; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("it lacks %s", strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
		}
		if err != nil {
			return err
		}
		member := path.Clean(header.Name)
		if name, wanted := missing[member]; wanted && header.Typeflag == tar.TypeReg {
			if err := writeProgram(filepath.Join(folder, name), archive); err != nil {
				return err
			}
			delete(missing, member)
		}
	}
	return nil
}

func writeProgram(name string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	program, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(program, content)
	return errors.Join(err, program.Close())
}
