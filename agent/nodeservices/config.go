package nodeservices

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiproxy"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
)

const configVersion = 1

// Config is the file that the agent writes and Run follows. A nil service is off.
type Config struct {
	Version    int         `json:"version"`
	APIProxy   *APIProxy   `json:"apiProxy,omitempty"`
	Mirror     *Mirror     `json:"mirror,omitempty"`
	PodNetwork *PodNetwork `json:"podNetwork,omitempty"`
	// DNSAddress, when valid, is added to loopback, for the host's DNS cache to listen on.
	DNSAddress netip.Addr `json:"dnsAddress,omitzero"`
	// MetadataGuard is off while it is zero.
	MetadataGuard MetadataGuard `json:"metadataGuard,omitzero"`
	// NetworkPolicy has policies enforced on PodNetwork.
	NetworkPolicy bool      `json:"networkPolicy,omitempty"`
	Floating      *Floating `json:"floating,omitempty"`
	Volumes       *Volumes  `json:"volumes,omitempty"`
}

// APIProxy is the host's own endpoint in front of every API server.
type APIProxy = apiproxy.Config

// Mirror is a pull-only registry of the container images in the host's store.
type Mirror struct {
	Listen netip.AddrPort `json:"listen"`
	// Store is the store's directory.
	Store string `json:"store"`
	// Image is the digest of the cluster image whose containers are served.
	Image string `json:"image"`
}

// PodNetwork is flannel's VXLAN overlay and the CNI configuration that uses it.
type PodNetwork = podnet.Config

// Load reads the file at path. A missing file is the empty Config.
func Load(path string) (Config, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, nil
	}
	if err != nil {
		return Config{}, fmt.Errorf("read the node services' configuration: %w", err)
	}
	c, err := decode(data)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// Encode gives the file's content, stamped with the format's version. It
// refuses what Load would refuse.
func (c Config) Encode() ([]byte, error) {
	if err := c.validate(); err != nil {
		return nil, fmt.Errorf("node services: %w", err)
	}
	c.Version = configVersion
	data, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode the node services' configuration: %w", err)
	}
	return append(data, '\n'), nil
}

func decode(data []byte) (Config, error) {
	var c Config
	// A newer format may not fit the fields, so its version is the better error.
	err := json.Unmarshal(data, &c)
	switch {
	case c.Version > configVersion:
		return c, fmt.Errorf("format version %d is newer than this program's %d; upgrade sealer-agent", c.Version, configVersion)
	case err != nil:
		return c, err
	case c.Version < 1:
		return c, errors.New("no format version; sealer-agent writes this file, so let it run")
	}
	return c, c.validate()
}

func (c Config) validate() error {
	if c.APIProxy != nil {
		if err := c.APIProxy.Validate(); err != nil {
			return fmt.Errorf("apiProxy: %w", err)
		}
	}
	if m := c.Mirror; m != nil && (!m.Listen.IsValid() || m.Store == "" || m.Image == "") {
		return errors.New("mirror: listen, store and image must all be set")
	}
	if g := c.MetadataGuard; g != (MetadataGuard{}) && (!g.Service.Is4() || !g.Host.Is4()) {
		return errors.New("metadataGuard: service and host must both be IPv4 addresses")
	}
	if c.Volumes != nil {
		if err := c.Volumes.Validate(); err != nil {
			return fmt.Errorf("volumes: %w", err)
		}
	}
	if c.PodNetwork != nil {
		if err := c.PodNetwork.Validate(); err != nil {
			return fmt.Errorf("podNetwork: %w", err)
		}
	}
	return nil
}

// podNetwork gives the settings of the pod network's process, which must know the metadata guard too.
func (c Config) podNetwork() PodNetwork {
	network := *c.PodNetwork
	network.MetadataGuard = c.MetadataGuard
	return network
}
