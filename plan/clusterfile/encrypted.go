package clusterfile

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"unicode/utf8"
)

// sealerKey is the same in every copy of sealer, so it is no secret. Its first block is also the IV.
const sealerKey = "eOVo4LUtPgjsLj0GhMYJHf4dZWxieQZJ"

// decryptPassword reads a password as sealer saves it: AES-256-CBC with PKCS #7 padding, in base64.
func decryptPassword(saved string) (password string, ok bool) {
	text, err := base64.StdEncoding.DecodeString(saved)
	if err != nil || len(text) == 0 || len(text)%aes.BlockSize != 0 {
		return "", false
	}
	block, _ := aes.NewCipher([]byte(sealerKey)) // its length is right
	cipher.NewCBCDecrypter(block, []byte(sealerKey[:aes.BlockSize])).CryptBlocks(text, text)
	padding := text[len(text)-1]
	text, padded := bytes.CutSuffix(text, bytes.Repeat([]byte{padding}, int(padding)))
	if !padded || padding == 0 || padding > aes.BlockSize || !utf8.Valid(text) {
		return "", false
	}
	return string(text), true
}
