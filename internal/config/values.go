package config

import (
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
}

// For returns a Duration.
func For(d time.Duration) Duration { return Duration{d} }

// UnmarshalText reads a duration.
func (d *Duration) UnmarshalText(text []byte) error {
	expanded, unset := expand(string(text))
	if len(unset) > 0 {
		return fmt.Errorf("the environment variable %s is not set", unset[0])
	}
	parsed, err := time.ParseDuration(expanded)
	if err != nil || parsed < time.Millisecond {
		return errors.New(`a duration is at least "1ms" and has its unit, as in "500ms", "30s" or "168h"`)
	}
	d.Duration = parsed
	return nil
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

type unsetVariable struct{ key, name string }

// expand replaces each ${NAME}. Any other dollar sign stays: Adyen's API keys have them.
func expand(text string) (expanded string, unset []string) {
	expanded = variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[2 : len(reference)-1]
		value, ok := os.LookupEnv(name)
		if !ok {
			unset = append(unset, name)
		}
		return value
	})
	return expanded, unset
}

// expandEnvironment works on the parsed values, so a secret needs no TOML quoting.
func (c *Config) expandEnvironment() {
	c.expandValue("", reflect.ValueOf(c).Elem())
	for name, account := range c.Accounts {
		c.expandValue("accounts."+string(name), reflect.ValueOf(&account).Elem())
		c.Accounts[name] = account
	}
}

func (c *Config) expandValue(key string, value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		expanded, unset := expand(value.String())
		value.SetString(expanded)
		for _, name := range unset {
			c.unset = append(c.unset, unsetVariable{key: strings.TrimPrefix(key, "."), name: name})
		}
	case reflect.Slice:
		for i := range value.Len() {
			c.expandValue(key, value.Index(i))
		}
	case reflect.Struct:
		for field, member := range value.Fields() {
			if name := field.Tag.Get("toml"); name != "" {
				c.expandValue(key+"."+name, member)
			}
		}
	}
}

// Need fails if a key that begins with one of the prefixes names an environment variable that is not set.
func (c *Config) Need(prefixes ...string) error {
	for _, missing := range c.unset {
		for _, prefix := range prefixes {
			if strings.HasPrefix(missing.key, prefix) {
				return fmt.Errorf("%s: the environment variable %s is not set", missing.key, missing.name)
			}
		}
	}
	return nil
}
