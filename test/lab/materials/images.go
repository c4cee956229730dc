package materials

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// Image is a container image for linux/amd64.
type Image struct {
	// Repository is the image's name without its registry.
	Repository string
	// Tag is empty when one build stands in for whichever release a kubeadm asks for.
	Tag    string
	Config v1.ImageConfig
	Layers []Blob
}

var kubeImages = []string{"kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler"}

// netfilterPackages are kube-proxy's tools and every library that they need beside libc.
var netfilterPackages = []string{
	"conntrack", "ipset", "iptables", "nftables", "netbase",
	"libbsd0", "libedit2", "libgmp10", "libipset13", "libjansson4", "libmd0", "libmnl0",
	"libnetfilter-conntrack3", "libnfnetlink0", "libnftables1", "libnftnl11", "libtinfo6", "libxtables12",
}

// bindLowPorts is cap_net_bind_service=ep as the kernel stores it. A process that is not root
// keeps a capability across exec only when its file carries it.
var bindLowPorts = []byte{0x01, 0, 0, 0x02, 0, 0x04, 0, 0, 19: 0}

const searchPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// skeleton is the least of a root file system.
func skeleton() []member {
	return []member{
		{Name: "tmp", Mode: 0o1777},
		{Name: "run"},
		{Name: "var/run", Link: "../run"},
		{Name: "etc/passwd", Mode: 0o644, Text: "root:x:0:0::/:/bin/sh\nnonroot:x:65532:65532::/:/bin/false\nnobody:x:65534:65534::/:/bin/false\n"},
		{Name: "etc/group", Mode: 0o644, Text: "root:x:0:\nnonroot:x:65532:\nnogroup:x:65534:\n"},
	}
}

// libcLayer is shared by the Kubernetes images, whose programs need the loader even when they link nothing.
func libcLayer(from string) []member {
	const dir = "lib/x86_64-linux-gnu/"
	members := append(skeleton(), member{Name: "lib64/ld-linux-x86-64.so.2", Link: "../" + dir + "ld-linux-x86-64.so.2"})
	for _, name := range []string{"ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2"} {
		members = append(members, member{Name: dir + name, From: filepath.Join(from, "root", dir, name)})
	}
	return members
}

// netfilterLayer has iptables in nft mode, as a Debian 12 host does.
func netfilterLayer(from string) ([]member, error) {
	root := filepath.Join(from, "root")
	var members []member
	for _, name := range []string{"usr/sbin/conntrack", "usr/sbin/ipset", "usr/sbin/nft", "usr/sbin/xtables-nft-multi", "etc/protocols"} {
		members = append(members, member{Name: name, From: filepath.Join(root, name)})
	}
	for _, name := range []string{"iptables", "iptables-restore", "iptables-save", "ip6tables", "ip6tables-restore", "ip6tables-save"} {
		members = append(members, member{Name: "usr/sbin/" + name, Link: "xtables-nft-multi"})
	}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() || !strings.Contains(name, "lib/x86_64-linux-gnu/") {
			return err
		}
		library := member{Name: name}
		if file.Type() == fs.ModeSymlink {
			library.Link, err = os.Readlink(filepath.Join(root, name))
		} else {
			library.From = filepath.Join(root, name)
		}
		members = append(members, library)
		return err
	})
	return members, err
}

func busyboxLayer(ctx context.Context, from string) ([]member, error) {
	busybox := filepath.Join(from, "root/bin/busybox")
	applets, err := run(ctx, from, busybox, "--list")
	if err != nil {
		return nil, err
	}
	members := append(skeleton(), member{Name: "bin/busybox", From: busybox})
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" {
			members = append(members, member{Name: "bin/" + applet, Link: "busybox"})
		}
	}
	return members, nil
}

// images puts each program where upstream's image has it.
func (c cache) images(ctx context.Context, from origins, kubernetes string) ([]Image, error) {
	netfilter, err := netfilterLayer(from.netfilter)
	if err != nil {
		return nil, err
	}
	busybox, err := busyboxLayer(ctx, from.busybox)
	if err != nil {
		return nil, err
	}
	type recipe struct {
		Image
		layers [][]member
	}
	etcd := [][]member{append(skeleton(), member{Name: "usr/local/bin/etcd", From: from.etcd}, member{Name: "usr/local/bin/etcdutl", Link: "etcd"})}
	coredns := [][]member{append(skeleton(), member{Name: "coredns", From: from.coredns, Capability: bindLowPorts})}
	if from.old {
		etcd = [][]member{libcLayer(from.libc), {{Name: "usr/local/bin/etcd", From: from.etcd}, {Name: "usr/local/bin/etcdctl", From: from.etcd + "ctl"}}}
		coredns = append([][]member{libcLayer(from.libc)}, coredns...)
	}
	recipes := []recipe{
		{Image{Repository: "pause", Config: v1.ImageConfig{User: "65535:65535", Entrypoint: []string{"/pause"}}},
			[][]member{{{Name: "pause", From: from.pause}}}},
		{Image{Repository: "etcd", Config: v1.ImageConfig{Cmd: []string{"/usr/local/bin/etcd"}}}, etcd},
		{Image{Repository: "coredns/coredns", Config: v1.ImageConfig{User: "65532:65532", Entrypoint: []string{"/coredns"}}}, coredns},
		{Image{Repository: "library/busybox", Tag: "lab", Config: v1.ImageConfig{Cmd: []string{"sh"}}},
			[][]member{busybox}},
	}
	for _, name := range kubeImages {
		layers := [][]member{libcLayer(from.libc)}
		if name == "kube-proxy" {
			layers = append(layers, netfilter)
		}
		layers = append(layers, []member{{Name: "usr/local/bin/" + name, From: filepath.Join(from.kubernetes, name)}})
		recipes = append(recipes, recipe{Image{Repository: name, Tag: kubernetes, Config: v1.ImageConfig{Cmd: []string{name}}}, layers})
	}

	var images []Image
	for _, r := range recipes {
		r.Config.Env, r.Config.WorkingDir = []string{searchPath}, "/"
		for _, members := range r.layers {
			layer, err := c.archive(ctx, "layer", members...)
			if err != nil {
				return nil, fmt.Errorf("image %s: %w", r.Repository, err)
			}
			r.Layers = append(r.Layers, layer)
		}
		images = append(images, r.Image)
	}
	return images, nil
}
