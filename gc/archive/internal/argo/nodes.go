// Package argo reads and writes the packed form in which a large Workflow keeps its nodes, status.compressedNodes.
package argo

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// NodeID is the annotation that ties a Pod to its node.
const NodeID = "workflows.argoproj.io/node-id"

// A tenant can write a status, and gzip packs a thousand bytes into one. These bound the unpacked bytes.
const (
	largestNode  = 4 << 20
	largestNodes = 64 << 20
)

// Unpack passes each node to visit, and holds only one in memory. It knows gzip, which is Argo's default.
func Unpack(packed string, visit func(id string, node map[string]any)) error {
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return err
	}
	limited := &io.LimitedReader{R: io.LimitReader(unpacked, largestNodes), N: largestNode}
	decoder := json.NewDecoder(limited)
	decoder.UseNumber()
	if start, err := decoder.Token(); start != json.Delim('{') {
		return cmp.Or(err, errors.New("the nodes are not a JSON object"))
	}
	for decoder.More() {
		limited.N = largestNode
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		var node map[string]any
		if err := decoder.Decode(&node); err != nil {
			return err
		}
		id, _ := key.(string)
		visit(id, node)
	}
	if _, err := decoder.Token(); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errors.New("something follows the nodes"))
	}
	return nil
}

// Repack packs the nodes anew, after edit has changed each in place.
func Repack(packed string, edit func(node map[string]any)) (string, error) {
	var result strings.Builder
	encoded := base64.NewEncoder(base64.StdEncoding, &result)
	out := gzip.NewWriter(encoded)
	var failure error
	write := func(text []byte, err error) {
		_, writeErr := out.Write(text)
		failure = cmp.Or(failure, err, writeErr)
	}
	write([]byte("{"), nil)
	separator := ""
	err := Unpack(packed, func(id string, node map[string]any) {
		edit(node)
		write([]byte(separator), nil)
		write(json.Marshal(id))
		write([]byte(":"), nil)
		write(json.Marshal(node))
		separator = ","
	})
	write([]byte("}"), err)
	if err := cmp.Or(failure, out.Close(), encoded.Close()); err != nil {
		return "", err
	}
	return result.String(), nil
}
