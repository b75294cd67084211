package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Bucket is the one bucket of an S3 server.
const Bucket = "archive"

// S3 is a SeaweedFS server.
type S3 struct {
	*Process
	Endpoint string
	Client   *s3.Client
	// Writer and Reader are environments with explicit credentials. The Reader may not write.
	Writer, Reader []string
}

// StartS3 keeps its files in a folder that exists.
func StartS3(ctx context.Context, folder string) (*S3, error) {
	secret, identities := rand.Text(), filepath.Join(folder, "identities.json")
	if err := os.WriteFile(identities, fmt.Appendf(nil, `{"identities": [
		{"name": "writer", "credentials": [{"accessKey": "writer", "secretKey": %[1]q}], "actions": ["Admin", "Read", "Write", "List"]},
		{"name": "reader", "credentials": [{"accessKey": "reader", "secretKey": %[1]q}], "actions": ["Read", "List"]}]}`, secret), 0o600); err != nil {
		return nil, err
	}
	port := FreePort()
	args := []string{
		"server", "-dir=" + folder, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=20",
		"-s3", "-s3.config=" + identities, "-s3.port=" + strconv.Itoa(port), "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, fmt.Sprintf("-%s=%d", name, FreePort()))
	}
	process, err := Start(folder, "weed", args...)
	if err != nil {
		return nil, err
	}
	s := &S3{Process: process, Endpoint: "http://" + Loopback(port), Writer: AWSEnvironment("writer", secret), Reader: AWSEnvironment("reader", secret)}
	return s, s.awaitBucket(ctx, secret)
}

// awaitBucket connects as the writer, and makes the Bucket. It stops a server that does not come up.
func (s *S3) awaitBucket(ctx context.Context, secret string) error {
	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, Region: "us-east-1", UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("writer", secret, ""), RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
	})
	err := s.Await(func() error {
		_, _ = s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(Bucket)}) // the upload shows whether it exists
		_, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: new(Bucket), Key: new("ready"), Body: strings.NewReader("ready")})
		return err
	})
	if err != nil {
		s.Stop()
	}
	return err
}

// AWSEnvironment gives explicit credentials, and turns off every other source of them.
func AWSEnvironment(key, secret string) []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + key, "AWS_SECRET_ACCESS_KEY=" + secret, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}
