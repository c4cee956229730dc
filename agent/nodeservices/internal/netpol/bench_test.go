//go:build e2e && bench

package netpol

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// town has 1,000 pods, of which 110 are on this Node, and 200 policies. Each selects some of those, and has some 900 peers of its own.
func town() world {
	w := shop(fromClients)
	for i := len(w.pods); i < 1000; i++ {
		node, ips := otherNode, ipsOf(3+i/100, i%100)
		if i <= 110 {
			node, ips = thisNode, ipsOf(1, i)
		}
		w.pods = append(
			w.pods,
			newPod("x", fmt.Sprint("pod", i), node, labels.Set{"app": fmt.Sprint("app", i%200), "team": fmt.Sprint(i % 10)}, ips...),
		)
	}
	for i := 1; i < 200; i++ {
		peers := fmt.Sprintf("[{namespaceSelector: {}, podSelector: {matchExpressions: "+
			"[{key: team, operator: NotIn, values: ['%d']}, {key: app, operator: NotIn, values: [app%d]}]}}]", (i+1)%10, i)
		policy := policyOf("x", fmt.Sprintf("{policyTypes: [Ingress, Egress], podSelector: {matchLabels: {team: '%d'}}, "+
			"ingress: [{from: %s, ports: [{port: %d}]}], egress: [{to: %[2]s, ports: [{port: %[3]d}]}]}", i%10, peers, 1000+i))
		policy.Name = fmt.Sprint("policy", i)
		w.policies = append(w.policies, policy)
	}
	return w
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// TestBenchNetworkPolicy prints figures of docs/performance.md. The API is a stand-in; the watches, the kernel and the packets are real.
func TestBenchNetworkPolicy(t *testing.T) {
	n, _ := shopNetwork(t)
	w := town()
	m := newMachine(t, w)
	// until gives the seconds from a change until an address gets its first answer from the server.
	until := func(from netip.Addr, change func()) float64 {
		conn := n.dial("udp", from, serverIP.String(), patience(true))
		eventually(t, "the server is shut", func() bool { return !echoes(conn, patience(false)) })
		m.awaitHealth("")
		time.Sleep(time.Second)
		began := time.Now()
		change()
		eventually(t, "the server answers", func() bool { return echoes(conn, 2*time.Millisecond) })
		return time.Since(began).Seconds()
	}
	began := time.Now()
	stop := m.start(Run)
	m.awaitHealth("")
	first := time.Since(began).Seconds()
	var policy, pod, on, off []float64
	for range 5 {
		opening := policyOf("x", "{policyTypes: [Ingress], podSelector: {matchLabels: {app: server}}, ingress: [{}]}")
		opening.Name = "opening"
		policy = append(policy, until(strangers[0], func() { m.api.put(opening) }))
		m.api.send("DELETED", opening)
		// It is a peer in every policy.
		client := newPod("x", "new", otherNode, labels.Set{"app": "client"}, ipsOf(2, 1)...)
		pod = append(pod, until(ipsOf(2, 1)[0], func() { m.api.put(client) }))
		m.api.send("DELETED", client)
	}
	stop()

	// The server is isolated, and lets its neighbour in.
	w.pods[1].Labels = labels.Set{"app": "client"}
	k, rules := newKernel(t), Compile(w.inputs())
	for range 15 {
		must(t, k.write(rules))
		on = append(on, n.throughput(t))
		must(t, k.write(nil))
		off = append(off, n.throughput(t))
	}
	fmt.Printf(`| What, with 1,000 pods and 200 policies | Measured | Baseline | Ratio | Goal |
|---|---|---|---|---|
| a new policy takes effect | %.2f s | | | 1 s |
| a new pod that every policy names is let in | %.2f s | | | 1 s |
| the first rules are written | %.2f s | | | |
| TCP between two pods of a host, against no rules | %.1f Gbit/s | %.1f Gbit/s | %.2f | 0.95 |
`, median(policy), median(pod), first, median(on), median(off), median(on)/median(off))
}

// throughput is in Gbit/s, from the neighbour to the server.
func (n *network) throughput(t *testing.T) float64 {
	const period = 500 * time.Millisecond
	// The kernel frees the last rules in the background.
	time.Sleep(period)
	var listener net.Listener
	var sender net.Conn
	n.at[serverIP].do(func() (err error) {
		listener, err = net.Listen("tcp", serverIP.String()+":0")
		return err
	})
	defer listener.Close()
	n.at[neighbourIP].do(func() (err error) {
		sender, err = net.Dial("tcp", listener.Addr().String())
		return err
	})
	receiver, err := listener.Accept()
	must(t, err)
	defer receiver.Close()
	began := time.Now()
	go func() {
		defer sender.Close()
		for block := make([]byte, 128<<10); time.Since(began) < period; {
			_, _ = sender.Write(block)
		}
	}()
	received, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{receiver}, make([]byte, 128<<10))
	must(t, err)
	return float64(8*received) / 1e9 / time.Since(began).Seconds()
}
