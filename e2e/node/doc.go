// Package node tests the image and the archive under a real kubelet and containerd. It needs root, so only `make test-node` runs it.
package node
