package hostimage

import (
	"testing"
)

func TestTagFollowsTheRecipe(t *testing.T) {
	tag := func(base string) string {
		return For(base).Tag
	}
	usual := tag("")
	if got := tag(DefaultBase); got != usual {
		t.Errorf("naming the default base gives %s, not %s", got, usual)
	}
	if tag("ubuntu:24.04") == usual {
		t.Error("another base has the same tag")
	}
	for _, file := range []*string{&dockerfile, &entrypoint, &packages} {
		original := *file
		*file += "\n"
		if tag("") == usual {
			t.Errorf("the tag ignores a change to %.30q", original)
		}
		*file = original
	}
}
