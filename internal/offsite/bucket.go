// Package offsite keeps a cluster's archives in an S3 bucket, as FOLDER/NAME/CLUSTER-ID/TIME.backup.
// A cluster that is built again has a new ID, so it never touches the archives of the one before it.
package offsite

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sealer-seed/sealer/plan"
)

const (
	connectTimeout = 30 * time.Second
	// stallTimeout is how long a connection may carry nothing. A transfer as a whole has no limit.
	stallTimeout    = 5 * time.Minute
	triesPerRequest = 3
)

// Proxy chooses the proxy for a request, as in http.Transport.
type Proxy func(*http.Request) (*url.URL, error)

// Bucket is the place of the archives of all clusters that have had one name.
type Bucket struct {
	client    *minio.Client
	transport *http.Transport
	name      string
	// prefix ends in a slash, so that it does not match a longer name.
	prefix string
}

// Open contacts nothing yet. It signs with the keys of the settings, and never looks for others.
func Open(settings plan.S3, clusterName string, proxy Proxy) (*Bucket, error) {
	if settings.AccessKey == "" || settings.SecretKey == "" {
		return nil, errors.New("backup.s3 needs accessKey and secretKey")
	}
	endpoint, err := url.Parse(settings.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("backup.s3.endpoint: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if settings.CA != "" && !roots.AppendCertsFromPEM([]byte(settings.CA)) {
		return nil, errors.New("backup.s3.caFile holds no certificate that can be read")
	}
	transport := &http.Transport{
		Proxy: proxy, TLSClientConfig: &tls.Config{RootCAs: roots}, TLSHandshakeTimeout: connectTimeout, DisableCompression: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn}, nil
		},
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(settings.AccessKey, settings.SecretKey, ""),
		Secure: endpoint.Scheme != "http", Region: settings.Region, Transport: transport, MaxRetries: triesPerRequest,
	})
	if err != nil {
		return nil, fmt.Errorf("backup.s3.endpoint: %w", err)
	}
	return &Bucket{client, transport, settings.Bucket, path.Join(settings.Folder, clusterName) + "/"}, nil
}

// Close ends the idle connections.
func (b *Bucket) Close() { b.transport.CloseIdleConnections() }

// watchedConn fails once nothing has moved in either direction for a while.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // it fails only on a closed connection, as the read then does
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // as in Read
	return c.Conn.Write(p)
}

var remedies = map[string]string{
	minio.NoSuchBucket:                 "make the bucket, or correct backup.s3.bucket",
	minio.NoSuchKey:                    "`sealer-seed backup list` shows those that exist",
	minio.AccessDenied:                 "check backup.s3's keys, and that they may list, put, get and delete there",
	minio.AuthorizationHeaderMalformed: "check backup.s3.region",
	"InvalidAccessKeyId":               "check backup.s3.accessKey",
	"SignatureDoesNotMatch":            "check backup.s3.secretKey",
	"RequestTimeTooSkewed":             "set the clock",
}

// failed says what was being done to which key, and adds any remedy. It leaves nil as it is.
func (b *Bucket) failed(action, key string, err error) error {
	if err == nil {
		return nil
	}
	remedy := remedies[minio.ToErrorResponse(err).Code]
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		remedy = "name the server's CA in backup.s3.caFile"
	}
	if remedy != "" {
		err = fmt.Errorf("%w (%s)", err, remedy)
	}
	return fmt.Errorf("%s %s: %w", action, b.url(key), err)
}

func (b *Bucket) url(key string) string { return Scheme + b.name + "/" + key }
