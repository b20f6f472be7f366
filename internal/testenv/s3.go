package testenv

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3 starts SeaweedFS on loopback, and returns the blobs setting for a bucket
// in it. Starting takes a quarter of a minute, so share it between subtests.
func S3(t testing.TB) string {
	t.Helper()
	const id, secret, bucket = "test-id", "test-s3-secret", "toolgate"
	weed, dir, addr := Need(t, "weed"), t.TempDir(), FreeAddr(t)
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, id, secret)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(addr)
	args := strings.Fields(`server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none
		-master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=0 -filer -filer.localSocket=filer.sock
		-s3 -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0 -s3.port=` + port)
	for _, flag := range strings.Fields("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc") {
		_, port, _ := net.SplitHostPort(FreeAddr(t))
		args = append(args, "-"+flag+"="+port)
		if service, ok := strings.CutSuffix(flag, ".port.grpc"); ok {
			// No flag moves this socket, and a killed server leaves it behind.
			t.Cleanup(func() { _ = os.Remove("/tmp/seaweedfs-" + service + "-grpc-" + port + ".sock") })
		}
	}
	cmd := exec.Command(weed, args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	background(t, cmd)

	client, err := minio.New(addr, &minio.Options{Creds: credentials.NewStaticV4(id, secret, ""), MaxRetries: 1})
	if err != nil {
		t.Fatal(err)
	}
	// A new master takes a write or two, and then stalls until it has settled.
	stored := 0
	Eventually(t, "SeaweedFS to store objects", func() bool {
		ctx := context.Background()
		_ = client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}) // an earlier try may have made it
		_, err := client.PutObject(ctx, bucket, "probe", bytes.NewReader(make([]byte, 1)), 1, minio.PutObjectOptions{})
		if err == nil && client.RemoveObject(ctx, bucket, "probe", minio.RemoveObjectOptions{}) == nil {
			stored++
		}
		return stored == 5
	})
	return fmt.Sprintf("s3://%s:%s@%s?endpoint=http://%s", id, secret, bucket, addr)
}
