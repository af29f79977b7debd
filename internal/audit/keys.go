package audit

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opledger/opledger/events"
)

// ReadSigningKey reads an Ed25519 private key, as "openssl genpkey -algorithm ed25519" writes it.
func ReadSigningKey(path string) (ed25519.PrivateKey, error) {
	return readKey[ed25519.PrivateKey](path, "PRIVATE KEY", x509.ParsePKCS8PrivateKey, "openssl genpkey -algorithm ed25519")
}

func readKey[Key ed25519.PrivateKey | ed25519.PublicKey](path, label string, parse func([]byte) (any, error), recipe string) (Key, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, fmt.Errorf("%s is not in PEM form; make the key with: %s", path, recipe)
	}
	if block.Type != label {
		return nil, fmt.Errorf("%s holds a %q, not a %q; make that with: %s", path, block.Type, label, recipe)
	}
	parsed, err := parse(block.Bytes)
	key, ok := parsed.(Key)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s is not an Ed25519 key; make one with: %s", path, recipe)
	}
	return key, nil
}

// readTrustedKey refuses a key that came with the export: whoever could alter the one could replace the other.
func readTrustedKey(path, dir string) (ed25519.PublicKey, error) {
	export, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	at, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	for parent := filepath.Dir(at); parent != at; at, parent = parent, filepath.Dir(parent) {
		if info, err := os.Stat(parent); err == nil && os.SameFile(info, export) {
			return nil, fmt.Errorf("%s is inside the export, which cannot vouch for itself: get the key from its owner by another way, and keep it elsewhere", path)
		}
	}
	return readKey[ed25519.PublicKey](path, "PUBLIC KEY", x509.ParsePKIXPublicKey, "openssl pkey -in PRIVATE.pem -pubout")
}

// fingerprint is the SHA-256 of the key in DER form.
func fingerprint(key ed25519.PublicKey) events.Hash {
	der, _ := x509.MarshalPKIXPublicKey(key) // Only a key of an unknown type fails.
	return events.Sum(der)
}

func sign(key ed25519.PrivateKey, manifest []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(nil, ed25519.Sign(key, manifest)), '\n')
}

// Signature says what is known of an export's signature.
type Signature string

// What can be known of a signature.
const (
	SignatureValid     Signature = "valid"
	SignatureInvalid   Signature = "invalid"
	SignatureUnchecked Signature = "unchecked"
	SignatureAbsent    Signature = "absent"
)

// checkSignature sets the report's Signature. The key may be nil.
func (r *Report) checkSignature(dir string, manifest []byte, key ed25519.PublicKey) error {
	text, err := readText(filepath.Join(dir, SignatureFile))
	if errors.Is(err, fs.ErrNotExist) {
		if r.Signature = SignatureAbsent; key != nil || r.Manifest.SignedBy != "" {
			r.add(Problem{Kind: KindSignature, Message: "the export should be signed, but has no " + SignatureFile})
		}
		return nil
	}
	if r.Signature = SignatureUnchecked; err != nil || key == nil {
		return err
	}
	if signature, err := base64.StdEncoding.AppendDecode(nil, text); err == nil && ed25519.Verify(key, manifest, signature) {
		r.Signature = SignatureValid
		return nil
	}
	message := "the manifest or its signature was changed after signing"
	if r.Manifest.SignedBy != fingerprint(key) {
		message = fmt.Sprintf("the manifest was not signed with the given key, %s; it names the key %q", fingerprint(key), r.Manifest.SignedBy)
	}
	r.Signature = SignatureInvalid
	r.add(Problem{Kind: KindSignature, Message: message})
	return nil
}
