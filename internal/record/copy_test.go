package record

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestARecordOutlivesTheDamageOfEitherCopy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "identity.json")
	// Format 1 wrote no copy.
	if err := errors.Join(Save(path, "key"), Repair(path)); err != nil {
		t.Fatal(err)
	}
	for _, damaged := range []string{path, path + copySuffix, path} {
		emptied := os.Truncate(damaged, 0)
		value, _, err := Load[string](path)
		if err := errors.Join(emptied, err, Repair(path)); err != nil || value != "key" {
			t.Errorf("with %s empty, got %q and %v", damaged, value, err)
		}
	}
	if err := errors.Join(os.Truncate(path, 0), os.Truncate(path+copySuffix, 0)); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Load[string](path); !errors.Is(err, ErrDamaged) {
		t.Errorf("with both empty, got %v", err)
	}
}
