package userfiles

import (
	"fmt"
	"io"
	"os"
)

// Bytes gives a file of at most limit bytes exactly as it is, from a path as a user types it.
func (d Dir) Bytes(path string, limit int) ([]byte, error) {
	path, err := d.Path(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return nil, fmt.Errorf("%w of %d bytes", ErrTooLarge, limit)
	}
	return content, err
}
