// Package archive tests saving and reading records, in a directory, in a bucket and through the aggregated API.
package archive
