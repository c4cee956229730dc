package clusterfile

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// typedRest reads the fields of a section that nothing has asked for yet, as a struct of Kubernetes' would hold them.
// Only what the file gives is in the result, false and zero too.
func (r *reader) typedRest(s *section, t reflect.Type) object {
	fields, asked := object{}, slices.Clone(s.asked)
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" || slices.Contains(asked, name) {
			continue
		}
		if v := s.take(name); v.given() {
			fields[name] = r.typed(v, field.Type)
		}
	}
	return fields
}

func (r *reader) typed(v value, t reflect.Type) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if _, custom := reflect.New(t).Interface().(json.Unmarshaler); !custom {
		switch t.Kind() {
		case reflect.Struct:
			return r.typedRest(r.section(v), t)
		case reflect.Map:
			entries := object{}
			for _, e := range r.mapping(v).entries {
				entries[e.key] = r.typed(e.value, t.Elem())
			}
			return entries
		case reflect.Slice:
			items := []any{}
			for _, item := range r.items(v) {
				items = append(items, r.typed(item, t.Elem()))
			}
			return items
		case reflect.Bool:
			return r.flag(v, false)
		}
	}
	// The type itself says whether it takes text or a number, and which.
	text := r.text(v)
	for _, candidate := range []any{text, json.Number(text)} {
		if encoded, err := json.Marshal(candidate); err == nil && json.Unmarshal(encoded, reflect.New(t).Interface()) == nil {
			return candidate
		}
	}
	remedy := "write a number in digits"
	if t.Kind() == reflect.Struct {
		remedy = "write a time such as 2m30s, or an amount such as 100Mi"
	}
	r.check(v, false, remedy)
	return ""
}
