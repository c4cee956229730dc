package host

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestNameservers(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "[] []",
		"nameserver 127.0.0.53\n": "[127.0.0.53] []",
		"nameserver ::1\nnameserver 0.0.0.0\nnameserver 192.0.2.1":                          "[::1 0.0.0.0 192.0.2.1] [192.0.2.1]",
		"search example.com\r\nnameserver\t192.0.2.1 # first\r\nnameserver 2001:db8::1\r\n": "[192.0.2.1 2001:db8::1] [192.0.2.1 2001:db8::1]",
		"# nameserver 192.0.2.1\n;nameserver 192.0.2.2\nnameserver\nnameserver a.example\n": "[] []",
	} {
		if got := fmt.Sprint(Local.Nameservers(put(t, filepath.Join(t.TempDir(), "resolv.conf"), text))); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	if all, remote := Local.Nameservers(filepath.Join(t.TempDir(), "missing")); all != nil || remote != nil {
		t.Errorf("a missing file gives %v, %v", all, remote)
	}
}
