package harness

import (
	"context"
	"crypto/rand"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// MinIO is an S3 server that enforces IAM policies as Amazon does. SeaweedFS refuses any listing that a policy limits to a prefix.
type MinIO struct {
	S3
	tokens *sts.Client
}

// StartMinIO keeps its files in a folder that exists. It has no Reader.
func StartMinIO(ctx context.Context, folder string) (*MinIO, error) {
	secret, address := rand.Text(), Loopback(FreePort())
	program, err := Program("minio")
	if err != nil {
		return nil, err
	}
	process, err := Start(folder, "env", "MINIO_ROOT_USER=writer", "MINIO_ROOT_PASSWORD="+secret, "MINIO_UPDATE=off", "MINIO_BROWSER=off",
		program, "server", "--quiet", "--address", address, "--certs-dir", filepath.Join(folder, "certs"), filepath.Join(folder, "data"))
	if err != nil {
		return nil, err
	}
	m := &MinIO{S3: S3{Process: process, Endpoint: "http://" + address, Writer: AWSEnvironment("writer", secret)}}
	m.tokens = sts.New(sts.Options{
		BaseEndpoint: &m.Endpoint, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("writer", secret, ""),
	})
	return m, m.awaitBucket(ctx, secret)
}

// KeysFor returns an environment with credentials that may do only what an IAM policy allows.
func (m *MinIO) KeysFor(ctx context.Context, policy string) ([]string, error) {
	role, err := m.tokens.AssumeRole(ctx, &sts.AssumeRoleInput{
		RoleArn: new("arn:aws:iam::000000000000:role/tenant"), RoleSessionName: new("tenant"), Policy: &policy,
	})
	if err != nil {
		return nil, err
	}
	keys := role.Credentials
	return append(AWSEnvironment(*keys.AccessKeyId, *keys.SecretAccessKey), "AWS_SESSION_TOKEN="+*keys.SessionToken), nil
}
