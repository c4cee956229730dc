package container

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// machine is a Docker engine, as far as Ensure needs one, on a kernel that the lab cannot have.
type machine struct {
	// component and security are as in /version and /info.
	component, security       string
	inotifyLimit, inotifyUsed int
	bridgeFilter              bool

	mu       sync.Mutex
	hosts    []map[string]any
	networks map[string]bool
	commands []string
}

func stockMachine() *machine {
	return &machine{
		component:    "Engine",
		security:     "name=seccomp,profile=builtin",
		inotifyLimit: 128,
		inotifyUsed:  30,
		networks:     map[string]bool{},
	}
}

var apiVersion = regexp.MustCompile(`^/v[0-9.]+`)

func (m *machine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var body struct {
		Name            string
		Cmd             []string
		Labels, Options map[string]string
	}
	_ = json.NewDecoder(r.Body).Decode(&body) // most requests have none
	type object = map[string]any
	var answer any = object{}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Api-Version", "1.51")
	path := apiVersion.ReplaceAllString(r.URL.Path, "")
	parts := strings.Split(path, "/")
	switch request := r.Method + " " + path; {
	case request == "GET /version":
		answer = object{"Components": []object{{"Name": m.component}}}
	case request == "GET /info":
		answer = object{"OSType": "linux", "NCPU": 4, "SecurityOptions": []string{m.security}}
	case request == "GET /containers/json":
		answer = m.hosts
	case request == "GET /networks":
		answer = []object{}
	case request == "POST /networks/create":
		// So says createNetwork in moby's libnetwork/drivers/bridge, with the userland proxy on, as it is by default.
		m.bridgeFilter = m.bridgeFilter || body.Options["com.docker.network.bridge.enable_icc"] == "false"
		m.networks[body.Name] = true
	case strings.HasPrefix(request, "DELETE /networks/"):
		if !m.networks[parts[2]] {
			w.WriteHeader(http.StatusNotFound)
		}
		delete(m.networks, parts[2])
	case request == "POST /containers/create":
		if name := r.URL.Query().Get("name"); name != "" {
			m.hosts = append(m.hosts, object{"Names": []string{"/" + name}, "Labels": body.Labels, "State": "running"})
		}
		answer = object{"Id": "id"}
	case strings.HasSuffix(path, "/json") && parts[1] == "containers":
		answer = object{"HostConfig": object{}}
	case strings.HasSuffix(path, "/attach"):
		stream(w, fmt.Sprintf("%d\n%d\n", m.inotifyLimit, m.inotifyUsed))
		return
	case strings.HasSuffix(path, "/exec"):
		m.commands = append(m.commands, strings.Join(body.Cmd, " "))
		answer = object{"Id": fmt.Sprint(len(m.commands) - 1)}
	case parts[1] == "exec" && parts[3] == "start":
		stream(w, "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n")
		return
	case parts[1] == "exec":
		var i int
		_, _ = fmt.Sscan(parts[2], &i)
		if strings.Contains(m.commands[i], "bridge-nf-call-iptables") && !m.bridgeFilter {
			answer = object{"ExitCode": 1}
		}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

// stream answers with one frame of standard output, and then reads until the client has finished.
func stream(w http.ResponseWriter, output string) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	header := binary.BigEndian.AppendUint32([]byte{1, 0, 0, 0}, uint32(len(output)))
	fmt.Fprintf(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n%s%s", header, output)
	_ = conn.(interface{ CloseWrite() error }).CloseWrite()
	go func() {
		defer conn.Close()
		_, _ = io.Copy(io.Discard, conn)
	}()
}

// provider records its progress in notes.
func (m *machine) provider(t *testing.T, notes *[]string) *Provider {
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	t.Setenv("DOCKER_CERT_PATH", "")
	p, err := New(t.TempDir(), func(note string) { *notes = append(*notes, note) })
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func cluster(masters, nodes int) *clusterfile.File {
	return &clusterfile.File{Name: "dev", Masters: clusterfile.Pool{Count: masters}, Nodes: clusterfile.Pool{Count: nodes}}
}

func TestTheQuickStartFitsAStockMachine(t *testing.T) {
	m, notes := stockMachine(), []string{}
	p := m.provider(t, &notes)
	for range 2 {
		if _, err := p.Ensure(t.Context(), cluster(1, 1)); err != nil {
			t.Fatal(err)
		}
	}
	if !m.bridgeFilter || len(m.networks) != 1 || len(m.hosts) != 2 || len(notes) != 1 {
		t.Errorf("br_netfilter is loaded: %t; networks %v, %d hosts, notes %q", m.bridgeFilter, m.networks, len(m.hosts), notes)
	}
}

func TestHostsBeyondTheInotifyLimitAreRefusedBeforeAnyIsMade(t *testing.T) {
	m := stockMachine()
	p := m.provider(t, new([]string))
	_, err := p.Ensure(t.Context(), cluster(3, 3))
	if err == nil || !strings.Contains(err.Error(), "98 of its 128 left") ||
		!strings.Contains(err.Error(), "sysctl fs.inotify.max_user_instances=1024") ||
		len(m.hosts)+len(m.networks) > 0 {
		t.Fatalf("got %v, with %d hosts and the networks %v", err, len(m.hosts), m.networks)
	}
	m.inotifyLimit = 1024
	if _, err := p.Ensure(t.Context(), cluster(3, 3)); err != nil {
		t.Errorf("after the remedy: %v", err)
	}
	m.inotifyUsed = m.inotifyLimit
	if _, err := p.Ensure(t.Context(), cluster(3, 3)); err != nil {
		t.Errorf("with no host to make: %v", err)
	}
}

// The answers are those of moby's daemon/info.go, and of Podman's pkg/api/handlers/compat.
func TestEnginesThatCannotRunHostsAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ component, security, want string }{
		{"Podman Engine", "name=seccomp,profile=default", "is Podman"},
		{"Podman Engine", "name=rootless", "is Podman"},
		{"Engine", "name=rootless", "is rootless Docker"},
		{"Engine", "name=userns", "is Docker with userns-remap"},
	} {
		m := stockMachine()
		m.component, m.security = c.component, c.security
		p := m.provider(t, new([]string))
		// apply finds the hosts before it builds the cluster image.
		_, findErr := p.Find(t.Context(), cluster(1, 1))
		_, ensureErr := p.Ensure(t.Context(), cluster(1, 1))
		for _, err := range []error{findErr, ensureErr} {
			if err == nil || !strings.Contains(err.Error(), c.want) || len(m.hosts) > 0 {
				t.Errorf("%+v: got %v", c, err)
			}
		}
	}
}
