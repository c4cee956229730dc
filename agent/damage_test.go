package agent

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyADamagedPlanIsSetAside(t *testing.T) {
	for content, damaged := range map[string]bool{"": true, "\x00\x00": true, `{"format": 99, "data": {}}`: false} {
		path := filepath.Join(t.TempDir(), "plan.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := loadPlan(path, slog.New(slog.DiscardHandler))
		if _, missing := os.Stat(path + ".damaged"); (err == nil) != damaged || (missing == nil) != damaged {
			t.Errorf("%q gave %v, and aside is %v", content, err, missing)
		}
	}
}
