package signing

import (
	"crypto/rand"
	"encoding/json"
	"errors"

	"golang.org/x/crypto/nacl/secretbox"
	"golang.org/x/crypto/scrypt"
)

const (
	kdfName    = "scrypt"
	cipherName = "nacl/secretbox"
	saltSize   = 32
	nonceSize  = 24
	boxKeySize = 32
)

// encryptedKey is the content of the PEM block in cosign's key file.
type encryptedKey struct {
	KDF struct {
		Name   string     `json:"name"`
		Params scryptCost `json:"params"`
		Salt   []byte     `json:"salt"`
	} `json:"kdf"`
	Cipher struct {
		Name  string `json:"name"`
		Nonce []byte `json:"nonce"`
	} `json:"cipher"`
	Ciphertext []byte `json:"ciphertext"`
}

type scryptCost struct {
	N int `json:"N"`
	R int `json:"r"`
	P int `json:"p"`
}

// usualCost is what cosign writes. It reads half and twice that N as well, and no other: a file could ask for any amount of memory.
var usualCost = scryptCost{N: 1 << 16, R: 8, P: 1}

func (c scryptCost) known() bool {
	return c.R == usualCost.R && c.P == usualCost.P && (c.N == usualCost.N/2 || c.N == usualCost.N || c.N == usualCost.N*2)
}

func (e encryptedKey) boxKey(password string) (*[boxKeySize]byte, error) {
	cost := e.KDF.Params
	key, err := scrypt.Key([]byte(password), e.KDF.Salt, cost.N, cost.R, cost.P, boxKeySize)
	if err != nil {
		return nil, err
	}
	return (*[boxKeySize]byte)(key), nil
}

func encrypt(plain []byte, password string) ([]byte, error) {
	random := make([]byte, saltSize+nonceSize)
	_, _ = rand.Read(random) // it never fails
	var e encryptedKey
	e.KDF.Name, e.KDF.Params, e.KDF.Salt = kdfName, usualCost, random[:saltSize]
	e.Cipher.Name, e.Cipher.Nonce = cipherName, random[saltSize:]
	key, err := e.boxKey(password)
	if err != nil {
		return nil, err
	}
	e.Ciphertext = secretbox.Seal(nil, plain, (*[nonceSize]byte)(e.Cipher.Nonce), key)
	return json.Marshal(e)
}

func decrypt(data []byte, password string) ([]byte, error) {
	var e encryptedKey
	err := json.Unmarshal(data, &e)
	if err != nil || e.KDF.Name != kdfName || !e.KDF.Params.known() || e.Cipher.Name != cipherName || len(e.Cipher.Nonce) != nonceSize {
		return nil, errors.New("it is damaged, or not encrypted as cosign does; copy it again")
	}
	key, err := e.boxKey(password)
	if err != nil {
		return nil, err
	}
	plain, ok := secretbox.Open(nil, e.Ciphertext, (*[nonceSize]byte)(e.Cipher.Nonce), key)
	if !ok {
		return nil, errors.New("the password is wrong, or the file is damaged")
	}
	return plain, nil
}
