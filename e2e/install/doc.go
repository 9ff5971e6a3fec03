// Package install tests what is shipped: the chart, the manifests, admission, monitoring, the image, upgrades and the manual.
package install
