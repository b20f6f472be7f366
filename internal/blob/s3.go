package blob

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"toolgate/internal/disk"
)

// bucket keeps each blob as an object whose key is root and the blob's name.
type bucket struct {
	client *minio.Client
	name   string
	root   string
	region string
}

// openS3 opens s3://[ID:SECRET@]bucket[/folder][?endpoint=URL&region=NAME],
// and makes the bucket if it is missing.
func openS3(ctx context.Context, u *url.URL) (Store, error) {
	client, err := dialS3(u)
	if err != nil {
		return nil, fmt.Errorf("blobs: %w", err)
	}
	b := bucket{client, u.Host, strings.TrimLeft(strings.TrimRight(u.Path, "/")+"/", "/"), u.Query().Get("region")}
	limited, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := b.ensure(limited); err != nil {
		return nil, unavailable(ctx, fmt.Errorf("open the bucket %q (check the endpoint and the credentials): %w", b.name, err))
	}
	return b, nil
}

func dialS3(u *url.URL) (*minio.Client, error) {
	query := u.Query()
	for name := range query {
		if name != "endpoint" && name != "region" {
			return nil, fmt.Errorf("unknown option %q: s3:// takes endpoint and region", name)
		}
	}
	endpoint, err := url.Parse(cmp.Or(query.Get("endpoint"), "https://s3.amazonaws.com"))
	if err != nil || u.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("write s3://bucket?endpoint=https://host:port")
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout = 15 * time.Second
	return minio.New(endpoint.Host, &minio.Options{
		Creds: s3Credentials(u), Secure: secure, Region: query.Get("region"), Transport: transport, MaxRetries: 4,
	})
}

// s3Credentials takes those in the URL, else AWS's variables and file. Only for
// AWS itself, where no endpoint is named, does it ask for the machine's role.
func s3Credentials(u *url.URL) *credentials.Credentials {
	if secret, ok := u.User.Password(); ok {
		return credentials.NewStaticV4(u.User.Username(), secret, "")
	}
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if !u.Query().Has("endpoint") {
		providers = append(providers, &credentials.IAM{})
	}
	return credentials.NewChainCredentials(providers)
}

func (b bucket) ensure(ctx context.Context) error {
	if exists, err := b.client.BucketExists(ctx, b.name); exists || err != nil {
		return err
	}
	err := b.client.MakeBucket(ctx, b.name, minio.MakeBucketOptions{Region: b.region})
	if err != nil {
		if exists, _ := b.client.BucketExists(ctx, b.name); exists {
			return nil // another replica was quicker
		}
	}
	return err
}

// retryableSize is the largest blob that is read into memory first, so that the
// client can send it again after one of S3's passing errors.
const retryableSize = 4 << 20

func (b bucket) Put(ctx context.Context, name string, r io.Reader, size int64) error {
	if err := checkName(name); err != nil {
		return err
	}
	contents := &source{r: r, left: size}
	body := io.Reader(contents)
	if size <= retryableSize {
		whole := make([]byte, size)
		if _, err := io.ReadFull(contents, whole); err != nil {
			return err
		}
		body = bytes.NewReader(whole)
	}
	_, err := b.client.PutObject(ctx, b.name, b.root+name, body, size, minio.PutObjectOptions{DisableMultipart: size < 1<<30})
	b.remake(ctx, err)
	return contents.blame(ctx, err)
}

func (b bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	// Core sends the request now; Client would leave errors to the first Read.
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.root+name, minio.GetObjectOptions{})
	return body, b.explain(ctx, err)
}

func (b bucket) Stat(ctx context.Context, name string) (Info, error) {
	if err := checkName(name); err != nil {
		return Info{}, err
	}
	object, err := b.client.StatObject(ctx, b.name, b.root+name, minio.StatObjectOptions{})
	return Info{name, object.Size, object.LastModified}, b.explain(ctx, err)
}

func (b bucket) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	return unavailable(ctx, b.client.RemoveObject(ctx, b.name, b.root+name, minio.RemoveObjectOptions{}))
}

func (b bucket) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.root + prefix, Recursive: true}) {
			if object.Err != nil {
				yield(Info{}, unavailable(ctx, object.Err))
				return
			}
			name := strings.TrimPrefix(object.Key, b.root)
			if checkName(name) == nil && !yield(Info{name, object.Size, object.LastModified}, nil) {
				return
			}
		}
		if ctx.Err() != nil {
			yield(Info{}, context.Cause(ctx)) // the client ends a cancelled listing as if it were whole
		}
	}
}

func (bucket) Space() disk.Space { return disk.Space{} }

// remake makes the bucket again if err says that it has gone, so that the next try works.
func (b bucket) remake(ctx context.Context, err error) {
	if minio.ToErrorResponse(err).Code == minio.NoSuchBucket {
		_ = b.ensure(ctx)
	}
}

func (b bucket) explain(ctx context.Context, err error) error {
	b.remake(ctx, err)
	if response := minio.ToErrorResponse(err); response.StatusCode == http.StatusNotFound && response.Code != minio.NoSuchBucket {
		return ErrNotFound
	}
	return unavailable(ctx, err)
}
