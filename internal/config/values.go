package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"time"
)

// Duration is a positive length of time, written as "30s" or "24h". It is a
// struct so that a bare number, whose unit would be a guess, is refused.
type Duration struct {
	time.Duration
	// text is what the file says, until Load has parsed it.
	text *string
}

// For returns a Duration.
func For(d time.Duration) Duration { return Duration{Duration: d} }

// UnmarshalText keeps the text for Load, which knows the key to name in an error.
func (d *Duration) UnmarshalText(text []byte) error {
	d.text = new(string(text))
	return nil
}

// reference matches ${NAME} and ${file:PATH}. Any other dollar sign stays: Adyen's API keys have them.
var reference = regexp.MustCompile(`\$\{(\w+|file:[^}]+)\}`)

// mustNotBeEmpty lists the keys at which an empty variable would quietly select another store, or no users.
var mustNotBeEmpty = map[string]bool{"nats.url": true, "nats.data_dir": true, "nats.config_file": true, "store_id": true}

// unresolved is a key whose value could not be had.
type unresolved struct {
	key string
	err error
}

// resolver replaces the references in parsed values, so that a secret needs no TOML quoting.
type resolver struct {
	dir        string
	unresolved []unresolved
	// invalid is the first duration that could not be read.
	invalid error
}

func (r *resolver) resolve(key string, value reflect.Value) {
	if duration, ok := reflect.TypeAssert[*Duration](value.Addr()); ok {
		r.parseDuration(key, duration)
		return
	}
	switch value.Kind() {
	case reflect.String:
		expanded, err := r.expand(value.String())
		if err == nil && mustNotBeEmpty[key] && value.String() != "" && strings.TrimSpace(expanded) == "" {
			err = fmt.Errorf("%s is empty", value.String())
		}
		if value.SetString(expanded); err != nil {
			r.unresolved = append(r.unresolved, unresolved{key, err})
		}
	case reflect.Pointer:
		if !value.IsNil() {
			r.resolve(key, value.Elem())
		}
	case reflect.Slice:
		for i := range value.Len() {
			r.resolve(key, value.Index(i))
		}
	case reflect.Map:
		for name, member := range value.Seq2() {
			settable := reflect.New(member.Type()).Elem()
			settable.Set(member)
			r.resolve(key+"."+name.String(), settable)
			value.SetMapIndex(name, settable)
		}
	case reflect.Struct:
		for field, member := range value.Fields() {
			if field.IsExported() {
				r.resolve(strings.Trim(key+"."+field.Tag.Get("toml"), "."), member)
			}
		}
	default: // Numbers and switches hold no references.
	}
}

func (r *resolver) parseDuration(key string, d *Duration) {
	if d.text == nil {
		return
	}
	text, err := r.expand(*d.text)
	parsed, _ := time.ParseDuration(text)
	if err == nil && parsed < time.Millisecond {
		err = errors.New(`a duration is at least "1ms" and has its unit, as in "500ms", "30s" or "168h"`)
	}
	if *d = For(parsed); err != nil && r.invalid == nil {
		r.invalid = fmt.Errorf("%s: %w", key, err)
	}
}

func (r *resolver) expand(text string) (expanded string, err error) {
	expanded = reference.ReplaceAllStringFunc(text, func(match string) string {
		value, problem := r.lookUp(match[len("${") : len(match)-len("}")])
		err = cmp.Or(err, problem)
		return value
	})
	return expanded, err
}

func (r *resolver) lookUp(name string) (string, error) {
	if path, ok := strings.CutPrefix(name, "file:"); ok {
		content, err := readText(anchored(r.dir, path))
		return strings.TrimSpace(string(content)), err
	}
	if value, ok := os.LookupEnv(name); ok {
		return value, nil
	}
	return "", fmt.Errorf("the environment variable %s is not set", name)
}

// Need fails if a key that begins with one of the prefixes refers to a variable or file that could not be read.
func (c *Config) Need(prefixes ...string) error {
	for _, missing := range c.unresolved {
		for _, prefix := range prefixes {
			if strings.HasPrefix(missing.key, prefix) {
				return fmt.Errorf("%s: %w", missing.key, missing.err)
			}
		}
	}
	return nil
}
