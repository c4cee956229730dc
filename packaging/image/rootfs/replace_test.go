package rootfs

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func TestReplaceRemovesOnlyWhatItWroteBefore(t *testing.T) {
	dir, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	for _, version := range []string{"1", "2"} {
		var layer bytes.Buffer
		err = errors.Join(err, Pack(&layer, fstest.MapFS{"app/both": {}, "app/file" + version: {}}, ""),
			dir.Replace(&layer, map[string]string{"app/text" + version: ""}), dir.WriteText("app/script"+version, ""))
	}
	names, _ := fs.Glob(dir.FS(), "app/*")
	if got := strings.Join(names, " "); err != nil || got != "app/both app/file2 app/script1 app/script2 app/text2" {
		t.Errorf("the directory has %s: %v", got, err)
	}
}
