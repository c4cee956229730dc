package mesh

import (
	"crypto/tls"
	"fmt"
	"maps"
	"time"

	"github.com/sealer-seed/sealer/packaging/release"
)

// Agents agree on their format in the TLS handshake, by ALPN.
var protocol = fmt.Sprint("sealer/", release.Format)

// protocols lets an agent of another format finish the handshake, so that it can be named, and told why it is refused.
func protocols() []string { return []string{protocol, "h2"} }

var errOtherFormat = fmt.Errorf(
	"the two agents are of different formats, one of them %d; run `sealer-seed apply --upgrade-agents`",
	release.Format,
)

func checkFormat(state tls.ConnectionState) error {
	if state.NegotiatedProtocol != protocol {
		return errOtherFormat
	}
	return nil
}

// OtherFormats gives, by ID, when each agent was last refused for its format, unless it has been admitted since.
func (m *Mesh) OtherFormats() map[string]time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.otherFormats)
}

// admitFormat is checkFormat for a caller on the member list, which OtherFormats then knows of.
func (m *Mesh) admitFormat(id string, state tls.ConnectionState) error {
	err := checkFormat(state)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.otherFormats, id)
	if err != nil {
		m.otherFormats[id] = time.Now()
	}
	return err
}
