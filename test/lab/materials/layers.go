package materials

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// layer is the files of one layer of a container image.
type layer = []member

// skeleton is the least of a root file system.
func skeleton() layer {
	return layer{
		{Name: "tmp", Mode: 0o1777},
		{Name: "run"},
		{Name: "var/run", Link: "../run"},
		{
			Name: "etc/passwd",
			Mode: 0o644,
			Text: "root:x:0:0::/:/bin/sh\nnonroot:x:65532:65532::/:/bin/false\nnobody:x:65534:65534::/:/bin/false\n",
		},
		{Name: "etc/group", Mode: 0o644, Text: "root:x:0:\nnonroot:x:65532:\nnogroup:x:65534:\n"},
	}
}

// libcLayer is for packaged programs, which need the loader even when they link nothing.
func (g gatherer) libcLayer(ctx context.Context) (layer, error) {
	root, err := g.debian(ctx, "libc", "libc6")
	if err != nil {
		return nil, err
	}
	dir, loader := "lib/"+g.triplet+"/", path.Base(g.loader)
	members := append(skeleton(), member{Name: g.loader, Link: "../" + dir + loader})
	for _, name := range []string{loader, "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2"} {
		members = append(members, member{Name: dir + name, From: filepath.Join(root, dir, name)})
	}
	return members, nil
}

// netfilterPackages are kube-proxy's tools and every library that they need beside libc.
var netfilterPackages = []string{
	"conntrack", "ipset", "iptables", "nftables", "netbase",
	"libbsd0", "libedit2", "libgmp10", "libipset13", "libjansson4", "libmd0", "libmnl0",
	"libnetfilter-conntrack3", "libnfnetlink0", "libnftables1", "libnftnl11", "libtinfo6", "libxtables12",
}

// netfilterLayer has iptables in nft mode, as a Debian 12 host does.
func (g gatherer) netfilterLayer(ctx context.Context) (layer, error) {
	root, err := g.debian(ctx, "netfilter", netfilterPackages...)
	if err != nil {
		return nil, err
	}
	members, err := filesOf(root, func(name string) bool { return strings.Contains(name, "lib/"+g.triplet+"/") })
	for _, name := range []string{"usr/sbin/conntrack", "usr/sbin/ipset", "usr/sbin/nft", "usr/sbin/xtables-nft-multi", "etc/protocols"} {
		members = append(members, member{Name: name, From: filepath.Join(root, name)})
	}
	for _, name := range []string{"iptables", "iptables-restore", "iptables-save", "ip6tables", "ip6tables-restore", "ip6tables-save"} {
		members = append(members, member{Name: "usr/sbin/" + name, Link: "xtables-nft-multi"})
	}
	return members, err
}

// filesOf lists the wanted files and links below a directory.
func filesOf(root string, wanted func(name string) bool) (members layer, _ error) {
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() || !wanted(name) {
			return err
		}
		m := member{Name: name}
		if file.Type() == fs.ModeSymlink {
			m.Link, err = os.Readlink(filepath.Join(root, name))
		} else {
			m.From = filepath.Join(root, name)
		}
		members = append(members, m)
		return err
	})
	return members, err
}

func (g gatherer) busyboxLayer(ctx context.Context) (layer, error) {
	root, err := g.debian(ctx, "busybox", "busybox-static")
	if err != nil {
		return nil, err
	}
	// Only the amd64 build runs here, and both have the same applets.
	native, err := gatherer{g.cache, "amd64", platforms["amd64"]}.debian(ctx, "busybox", "busybox-static")
	if err != nil {
		return nil, err
	}
	applets, err := run(ctx, native, "bin/busybox", "--list")
	if err != nil {
		return nil, err
	}
	members := append(skeleton(), member{Name: "bin/busybox", From: filepath.Join(root, "bin/busybox")})
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" {
			members = append(members, member{Name: "bin/" + applet, Link: "busybox"})
		}
	}
	return members, nil
}
