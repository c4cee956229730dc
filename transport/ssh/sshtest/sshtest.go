// Package sshtest is an SSH server on loopback that stands in for a host. It starts no process: a test answers each command.
package sshtest

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
)

// Answer stands in for a command, and gives its exit code. The command's words are quoted for a shell.
type Answer func(command string, stdio io.ReadWriter, stderr io.Writer) int

// Host takes one password, and its user is root.
type Host struct {
	// Address has the port.
	Address string

	answer  Answer
	mu      sync.Mutex
	offered []string
}

// New serves until the test ends.
func New(tb testing.TB, password string, answer Answer) *Host {
	key, keyErr := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(keyErr, err); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	h := &Host{Address: listener.Addr().String(), answer: answer}
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, offered []byte) (*ssh.Permissions, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.offered = append(h.offered, string(offered))
		if string(offered) != password {
			return nil, errors.New("wrong password")
		}
		return nil, nil
	}}
	config.AddHostKey(key)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go h.serve(conn, config)
		}
	}()
	return h
}

// Passwords lists those that the host has been sent, each once.
func (h *Host) Passwords() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(h.offered)))
}

// Logins counts the times that the host has been sent a password.
func (h *Host) Logins() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.offered)
}

func (h *Host) serve(conn net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for opened := range channels {
		if opened.ChannelType() == "session" {
			go h.session(opened)
		} else {
			go Forward(opened)
		}
	}
}

// Forward serves a bastion's channel. Whichever host is asked for, it connects to that port on loopback.
func Forward(opened ssh.NewChannel) {
	var to struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(opened.ExtraData(), &to)
	conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(int(to.Port)))
	if err != nil {
		_ = opened.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	defer conn.Close()
	channel, requests, err := opened.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() { _, _ = io.Copy(channel, conn); _ = channel.Close() }()
	_, _ = io.Copy(conn, channel)
}

// launched finds, after the client's launcher, the token that the launcher prints and the command that it becomes.
var launched = regexp.MustCompile(`(?s)exec "\$@"' sh (\w+) (.*)`)

func (h *Host) session(opened ssh.NewChannel) {
	channel, requests, err := opened.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	request := <-requests
	var exec struct{ Line string }
	if request == nil || ssh.Unmarshal(request.Payload, &exec) != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	match := launched.FindStringSubmatch(exec.Line)
	if request.Reply(match != nil, nil) != nil || match == nil {
		return
	}
	fmt.Fprintln(io.MultiWriter(channel.Stderr(), channel), "started-"+match[1])
	code := 0
	if match[2] == "id -u" {
		fmt.Fprintln(channel, 0)
	} else {
		code = h.answer(match[2], channel, channel.Stderr())
	}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(code)})) // the client may have left
}
