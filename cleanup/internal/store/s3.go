package store

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
)

const (
	answerTimeout = 30 * time.Second
	// An upload gets uploadTimeout, and a second more for each slowestUpload bytes.
	uploadTimeout = 2 * time.Minute
	slowestUpload = 256 << 10
)

type bucket struct {
	client       *s3.Client
	name, prefix string
}

func openS3(ctx context.Context, place Place) (Store, error) {
	httpClient := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = answerTimeout })
	settings, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(httpClient), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("reading the AWS settings: %w", err)
	}
	settings.Region = cmp.Or(settings.Region, "us-east-1") // other stores want some region, and mostly this one
	b := &bucket{client: s3.NewFromConfig(settings, func(o *s3.Options) {
		if place.Endpoint != "" {
			o.BaseEndpoint = &place.Endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
		// Not every store knows the SDK's newer checksums. All know Content-MD5.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})}
	b.name, b.prefix = splitS3(place.Location)
	return b, nil
}

func (b *bucket) Put(ctx context.Context, key string, content io.ReadSeeker) error {
	sum := md5.New()
	size, err := io.Copy(sum, content)
	if err != nil {
		return err
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout+time.Duration(size/slowestUpload)*time.Second)
	defer cancel()
	_, err = b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: new(b.prefix + key), Body: content, ContentLength: &size,
		ContentMD5: new(base64.StdEncoding.EncodeToString(sum.Sum(nil))),
	})
	return err
}

func (b *bucket) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.prefix + key)})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, fmt.Errorf("%s: %w", key, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	return object.Body, nil
}

func (b *bucket) Walk(ctx context.Context, folder string, depth int, visit func(File)) error {
	return b.list(ctx, folder, nil, func(page *s3.ListObjectsV2Output) {
		for _, object := range page.Contents {
			key := strings.TrimPrefix(aws.ToString(object.Key), b.prefix)
			if key != "" && !strings.HasSuffix(key, "/") && (depth == 0 || strings.Count(key, "/") < depth) {
				visit(File{Key: key, Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified)})
			}
		}
	})
}

func (b *bucket) Folders(ctx context.Context, folder string) (names []string, err error) {
	err = b.list(ctx, folder, new("/"), func(page *s3.ListObjectsV2Output) {
		for _, common := range page.CommonPrefixes {
			names = append(names, path.Base(aws.ToString(common.Prefix)))
		}
	})
	return names, err
}

func (b *bucket) list(ctx context.Context, folder string, delimiter *string, take func(*s3.ListObjectsV2Output)) error {
	if folder != "" {
		folder += "/"
	}
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(b.prefix + folder), Delimiter: delimiter})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		take(page)
	}
	return nil
}

func (b *bucket) Close() error { return nil }
