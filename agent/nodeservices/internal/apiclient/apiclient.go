// Package apiclient connects a node service to the Kubernetes API.
package apiclient

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/internal/sleep"
)

// recheckInterval is how soon a replaced kubeconfig is noticed.
const recheckInterval = 10 * time.Second

// Run gives work a client. It ends work when the kubeconfig changes, as it does when its certificate is renewed, and the caller starts again.
func Run(ctx context.Context, kubeconfig string, work func(context.Context, kubernetes.Interface) error) error {
	loaded, err := os.ReadFile(kubeconfig)
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return fmt.Errorf("load %s: %w", kubeconfig, err)
	}
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("load %s: %w", kubeconfig, err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for sleep.For(ctx, recheckInterval) {
			if now, err := os.ReadFile(kubeconfig); err == nil && !bytes.Equal(now, loaded) {
				cancel(fmt.Errorf("%s changed", kubeconfig))
			}
		}
	}()
	err = work(ctx, client)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
