//go:build e2e

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

// registryIP is private, as a site's registry would be, and not loopback, where plain HTTP needs no asking.
const registryIP = "10.99.0.1"

// holdRegistryIP gives the laptop that address for as long as the lab is up. Hosts reach it through their gateway.
func holdRegistryIP(t *testing.T) {
	local(t, "ip", "address", "replace", registryIP+"/32", "dev", "lo")
}

// startRegistry runs Debian's docker-registry with a login, and returns its address. Its files go in dir.
func startRegistry(t *testing.T, dir string, port int, tls bool) string {
	t.Helper()
	holdRegistryIP(t)
	program, err := materials.Registry(t.Context())
	check(t, err)
	hash, err := bcrypt.GenerateFromPassword([]byte(lab.Password), bcrypt.MinCost)
	check(t, err)
	address := fmt.Sprint(registryIP, ":", port)
	files := map[string]string{
		"htpasswd": lab.User + ":" + string(hash),
		"config.yml": fmt.Sprintf(
			"version: 0.1\nstorage: {filesystem: {rootdirectory: %s/data}}\nauth: {htpasswd: {realm: lab, path: htpasswd}}\nhttp:\n  addr: %s\n",
			dir,
			address,
		),
	}
	if tls {
		files["ca.crt"], files["tls.key"] = selfSigned(t)
		files["config.yml"] += "  tls: {certificate: ca.crt, key: tls.key}\n"
	}
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	cmd := exec.CommandContext(t.Context(), program, "serve", "config.yml")
	cmd.Dir = dir
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
	eventually(t, "the registry listens", func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return address
}

func selfSigned(t *testing.T) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(registryIP)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	return string(
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		), string(
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
		)
}

func TestRegistry(t *testing.T) {
	runAs(t, &smallCluster)
	t.Run("a private CA", func(t *testing.T) {
		dir := t.TempDir()
		ca := filepath.Join(dir, "ca.crt")
		throughRegistry(t, startRegistry(t, dir, 5000, true), "--ca-file="+ca, "SEALER_CA_FILE="+ca)
	})
	t.Run("plain HTTP", func(t *testing.T) {
		registry := startRegistry(t, t.TempDir(), 5001, false)
		throughRegistry(t, registry, "--plain-http", "SEALER_PLAIN_HTTP="+registry)
	})
}

// throughRegistry moves an image between two laptops. The registry needs the flag, or else the variable.
func throughRegistry(t *testing.T, registry, flag, variable string) {
	s := newLaptop(t, "registry")
	store := s.ownStore(t)
	img, name := imagetest.New(t, store, 1), registry+"/team/kubernetes:1"
	check(t, store.Tag(name, img.Digest))
	flagName, _, _ := strings.Cut(flag, "=")
	login := func(password string, flags ...string) (string, error) {
		cmd := s.command(t, append([]string{"login", registry, "-u", lab.User, "--password-stdin"}, flags...)...)
		cmd.Stdin = strings.NewReader(password + "\r\n")
		output, err := cmd.CombinedOutput()
		if strings.Contains(string(output), password) {
			t.Errorf("the password is in %s", output)
		}
		return string(output), err
	}
	config := filepath.Join(s.dir, ".docker", "config.json")
	const theirs = `"other.example.com"`
	check(t, os.Mkdir(filepath.Dir(config), 0o700))
	check(t, os.WriteFile(config, []byte(`{"auths":{`+theirs+`:{"auth":"YTpi"}}}`), 0o600))

	if output, err := login(lab.Password); err == nil || !strings.Contains(output, flagName) {
		t.Fatalf("without %s: %v: %s", flag, err, output)
	}
	if output, err := login("not-the-password", flag); err == nil || !strings.Contains(output, "refuses the login") {
		t.Fatalf("a wrong password: %v: %s", err, output)
	}
	s.expect(t, 1, []string{"push", name, flag}, "sealer-seed login "+registry)
	if output, err := login(lab.Password, flag); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	kept := local(t, "cat", config)
	if !strings.Contains(kept, theirs) || !strings.Contains(kept, registry) || local(t, "stat", "-c%a", config) != "600" {
		t.Fatalf("Docker's file holds %s", kept)
	}
	s.expect(t, 1, []string{"push", name}, flagName)
	s.expect(t, 0, []string{"push", name, flag}, string(img.Digest))

	other := s.ownStore(t)
	s.expect(t, 1, []string{"pull", name}, flagName)
	s.expect(t, 1, []string{"pull", name + "0", flag}, "check the name and tag")
	s.env = append(s.env, variable)
	s.expect(t, 0, []string{"pull", name}, name+" "+string(img.Digest))
	for _, b := range img.Blobs() {
		_, err := other.VerifyBlob(b.Digest)
		check(t, err)
	}

	// apply fetches the image before it makes a host. The missing password then stops it.
	s.ownStore(t)
	s.declare(
		t,
		"image: "+name,
		"provider: CONTAINER",
		"masters: {count: 1}",
		"nodes: {count: 0}",
		"ssh: {passwd: {fromEnv: UNSET_IN_THE_LAB}}",
	)
	s.expect(t, 2, apply, "pulling "+name, "UNSET_IN_THE_LAB")
	s.expect(t, 0, []string{"images"}, name)
}
