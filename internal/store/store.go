// Package store keeps files durably, in a directory or an S3 bucket.
package store

import (
	"context"
	"errors"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Store holds files under keys whose parts are separated by "/".
type Store interface {
	// Put returns once the file is durable. A reader sees all of it or none.
	Put(ctx context.Context, key string, content io.ReadSeeker) error
	// Get returns an error that is fs.ErrNotExist if there is no such file.
	Get(ctx context.Context, key string) (io.ReadCloser, error)
	// Walk visits the key of each file below a folder, which is "" for all of them.
	Walk(ctx context.Context, folder string, visit func(key string)) error
	io.Closer
}

const s3Scheme = "s3://"

// IsS3 reports whether a location names a bucket.
func IsS3(location string) bool { return strings.HasPrefix(location, s3Scheme) }

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][-.\w]*$`)

// CheckLocation refuses what is neither a path nor s3://BUCKET/PREFIX.
func CheckLocation(location string) error {
	const example = "write a directory, or s3://BUCKET/PREFIX"
	if !IsS3(location) {
		if strings.TrimSpace(location) == "" || strings.Contains(location, "://") || strings.HasPrefix(strings.ToLower(location), "s3:") {
			return errors.New(example)
		}
		return nil
	}
	bucket, prefix := splitS3(location)
	if !bucketName.MatchString(bucket) || slices.Contains(strings.Split(prefix, "/"), "..") {
		return errors.New(example + "; credentials come from the usual AWS variables and files")
	}
	return nil
}

// CheckEndpoint refuses what is not the address of an S3 server.
func CheckEndpoint(endpoint string) error {
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return errors.New("write a URL with no credentials in it, such as https://s3.example.com")
	}
	return nil
}

func splitS3(location string) (bucket, prefix string) {
	bucket, prefix, _ = strings.Cut(strings.TrimPrefix(location, s3Scheme), "/")
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	return bucket, prefix
}

// Open opens a location. The endpoint, if set, is the S3 server to use.
func Open(ctx context.Context, location, endpoint string) (Store, error) {
	if err := CheckLocation(location); err != nil {
		return nil, err
	}
	if IsS3(location) {
		return openS3(ctx, location, endpoint)
	}
	return openDirectory(location)
}

// Create is Open, but makes a directory that does not exist yet. It makes no bucket.
func Create(ctx context.Context, location, endpoint string) (Store, error) {
	if CheckLocation(location) == nil && !IsS3(location) {
		if err := makeDirectory(location); err != nil {
			return nil, err
		}
	}
	return Open(ctx, location, endpoint)
}
