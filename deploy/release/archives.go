package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

type file struct {
	name    string // In a tar, one that ends in a slash is a folder.
	mode    int64
	content []byte
}

// fixedTime makes the same source give the same bytes. Zip cannot hold an earlier date.
func fixedTime() time.Time { return time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC) }

// archives writes one archive for each platform, the chart, the krew manifest, and checksums.txt.
func (b builder) archives(ctx context.Context, platforms []platform, out string) error {
	readme, err := os.ReadFile(filepath.Join(b.source, "README.md"))
	if err != nil {
		return err
	}
	var checksums bytes.Buffer
	publish := func(name string, content []byte) error {
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(content), name)
		fmt.Println("writing", filepath.Join(out, name))
		return os.WriteFile(filepath.Join(out, name), content, 0o644)
	}
	name, chart, err := b.packageChart(ctx)
	if err != nil {
		return err
	}
	if err := publish(name, chart); err != nil {
		return err
	}
	krew := b.krewHeader()
	for _, target := range platforms {
		programs, suffix, extension, write := []string{"ttlgc", "kubectl-ttl"}, "", "tar.gz", writeTarGz
		if target.os == "windows" {
			programs, suffix, extension, write = []string{"kubectl-ttl"}, ".exe", "zip", writeZip
		}
		files := []file{{"README.md", 0o644, readme}}
		for _, program := range programs {
			executable, err := b.compile(ctx, program, target)
			if err != nil {
				return err
			}
			files = append(files, file{program + suffix, 0o755, executable})
		}
		var archive bytes.Buffer
		if err := write(&archive, files); err != nil {
			return err
		}
		name := fmt.Sprintf("ttlgc_%s_%s_%s.%s", b.version, target.os, target.arch, extension)
		if err := publish(name, archive.Bytes()); err != nil {
			return err
		}
		krew += b.krewPlatform(target, name, archive.Bytes(), "kubectl-ttl"+suffix)
	}
	if err := publish("ttl.yaml", []byte(krew)); err != nil { // krew wants the plugin's name
		return err
	}
	return os.WriteFile(filepath.Join(out, "checksums.txt"), checksums.Bytes(), 0o644)
}

func writeTar(out io.Writer, files []file) error {
	archive := tar.NewWriter(out)
	for _, f := range files {
		header := &tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content)), ModTime: fixedTime()}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeTarGz(out io.Writer, files []file) error {
	compressed := gzip.NewWriter(out)
	return errors.Join(writeTar(compressed, files), compressed.Close())
}

func writeZip(out io.Writer, files []file) error {
	archive := zip.NewWriter(out)
	for _, f := range files {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: fixedTime()})
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
