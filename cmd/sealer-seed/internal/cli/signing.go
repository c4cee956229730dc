package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/sbom"
	"github.com/sealer-seed/sealer/packaging/signing"
	"github.com/sealer-seed/sealer/plan"
)

// passwordVariable is cosign's own, so one setting serves both programs.
const passwordVariable = "COSIGN_PASSWORD"

func addKeyPasswordFlag(cmd *cobra.Command, fromStdin *bool) {
	cmd.Flags().BoolVar(fromStdin, "password-stdin", false, "read the key's password from standard input, and not from $"+passwordVariable)
}

// keyPassword also reports whether the password was typed. An empty variable is an empty password, as for cosign.
func (a *app) keyPassword(ctx context.Context, fromStdin bool) (password string, typed bool, _ error) {
	if password, set := os.LookupEnv(passwordVariable); set && !fromStdin {
		return password, false, nil
	}
	password, err := a.readPassword(ctx, fromStdin)
	return password, !fromStdin, err
}

func (a *app) keygenCommand() *cobra.Command {
	var fromStdin bool
	cmd := a.command("keygen [NAME]", "Make a key pair to sign images with, cosign.key and cosign.pub", func(ctx context.Context) error {
		name := cmp.Or(a.argument(), "cosign")
		privatePath, publicPath := name+".key", name+".pub"
		for _, path := range []string{privatePath, publicPath} {
			if _, err := os.Lstat(path); err == nil {
				return badinput.Errorf("%s exists, and is never replaced; give the new pair another name", path)
			}
		}
		password, err := a.newKeyPassword(ctx, fromStdin)
		if err != nil {
			return err
		}
		key, err := signing.GenerateKey()
		if err != nil {
			return err
		}
		encrypted, err := key.Encrypt(password)
		if err != nil {
			return err
		}
		if err := writeNew(privatePath, encrypted, 0o600); err != nil {
			return err
		}
		if err := writeNew(publicPath, []byte(key.Public), 0o644); err != nil {
			return errors.Join(err, os.Remove(privatePath))
		}
		return a.printf("wrote %s and %s, the key %s", privatePath, publicPath, plan.KeyFingerprint(key.Public))
	})
	cmd.Args = cobra.MaximumNArgs(1)
	addKeyPasswordFlag(cmd, &fromStdin)
	return cmd
}

// newKeyPassword has a typed password repeated.
func (a *app) newKeyPassword(ctx context.Context, fromStdin bool) (string, error) {
	password, typed, err := a.keyPassword(ctx, fromStdin)
	if err != nil {
		return "", err
	}
	if typed {
		a.note("Type it again.")
		again, err := a.readPassword(ctx, false)
		if err != nil || again != password {
			return "", cmp.Or(err, badinput.Errorf("the two passwords differ, and no key was made"))
		}
	}
	if password == "" {
		a.note("warning: the password is empty, so whoever can read the key can sign")
	}
	return password, nil
}

// writeNew fails if the file exists, and leaves none that is not whole.
func writeNew(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return badinput.Wrap(err)
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (a *app) signCommand() *cobra.Command {
	var keyPath string
	var fromStdin bool
	run := func(ctx context.Context, store *images.Store, args []string) error {
		found, err := find(store, args[0])
		if err != nil {
			return err
		}
		text, err := userfiles.Dir("").Read(keyPath)
		if err != nil {
			return badinput.Errorf("--key: %w", err)
		}
		key, err := signing.ParsePrivateKey(text, func() (string, error) {
			password, _, err := a.keyPassword(ctx, fromStdin)
			return password, err
		})
		if err != nil {
			return badinput.Errorf("%s: %w", keyPath, err)
		}
		if err := store.Sign(ctx, found.Image, key); err != nil {
			return err
		}
		return a.printSigned(found, key.Public)
	}
	cmd := a.storeCommand("sign IMAGE", "Sign a cluster image and its SBOM with a key, offline", run)
	cmd.Flags().StringVar(&keyPath, "key", "", "the private key, from keygen or cosign")
	addKeyPasswordFlag(cmd, &fromStdin)
	cobra.CheckErr(cmd.MarkFlagRequired("key"))
	return cmd
}

func (a *app) verifyCommand() *cobra.Command {
	var keyPaths []string
	run := func(ctx context.Context, store *images.Store, args []string) error {
		var keys []string
		for _, path := range keyPaths {
			text, err := userfiles.Dir("").Read(path)
			if err != nil {
				return badinput.Errorf("--key: %w", err)
			}
			parsed, err := signing.ParsePublicKeys(string(text))
			if err != nil {
				return badinput.Errorf("%s: %w", path, err)
			}
			keys = append(keys, parsed...)
		}
		found, err := find(store, args[0])
		if err != nil {
			return err
		}
		key, err := store.Verify(ctx, found.Image, keys)
		if errors.Is(err, signing.ErrUntrusted) {
			return fmt.Errorf("%s: %w; if it was signed since it came here, pull or load it again", args[0], err)
		}
		if err != nil {
			return err
		}
		return a.printSigned(found, key)
	}
	cmd := a.storeCommand("verify IMAGE", "Check that one of these keys has signed a cluster image, offline", run)
	cmd.Flags().StringArrayVar(&keyPaths, "key", nil, "a file of public keys; repeatable")
	cobra.CheckErr(cmd.MarkFlagRequired("key"))
	return cmd
}

func (a *app) printSigned(e image.Entry, key string) error {
	return a.printf("%s %s is signed by the key %s", cmp.Or(e.Reference, "unnamed"), e.Image.Digest, plan.KeyFingerprint(key))
}

func (a *app) sbomCommand() *cobra.Command {
	run := func(ctx context.Context, store *images.Store, args []string) error {
		found, err := find(store, args[0])
		if err != nil {
			return err
		}
		list, err := sbom.Of(ctx, store.Store, found.Image)
		if err != nil {
			return err
		}
		var text bytes.Buffer
		if err := json.Indent(&text, list.Content, "", "  "); err != nil {
			return err
		}
		return a.printf("%s", &text)
	}
	return a.storeCommand("sbom IMAGE", "Print a cluster image's bill of materials, in CycloneDX", run)
}

// inspectedAttachment is as the attachment describes itself. Only verify checks it.
type inspectedAttachment struct {
	// Kind is signature, attestation or sbom, and unknown for a bundle that says nothing of this image.
	Kind          string `json:"kind"`
	MediaType     string `json:"mediaType"`
	PredicateType string `json:"predicateType,omitempty"`
	Key           string `json:"key,omitempty"`
}

func inspectAttachments(store *images.Store, d image.Digest) (listed []inspectedAttachment, _ error) {
	attached, err := store.Attachments(d)
	for _, a := range attached {
		claim, kind := signing.ClaimOf(a, d), "sbom"
		switch {
		case claim.IsSignature():
			kind, claim.PredicateType = "signature", ""
		case claim.PredicateType != "":
			kind = "attestation"
		case a.MediaType == signing.MediaTypeBundle || a.MediaType == signing.MediaTypeSimpleSigning:
			kind = "unknown"
		}
		listed = append(listed, inspectedAttachment{kind, a.MediaType, claim.PredicateType, claim.Key})
	}
	return listed, err
}

func (i inspectedAttachment) String() string {
	line := i.Kind + ": " + cmp.Or(i.PredicateType, i.MediaType)
	if i.Key != "" {
		line += ", claims the key " + i.Key
	}
	return progress.Printable(line)
}
