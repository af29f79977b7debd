package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Load reads a settings file. A variable or secret file that is missing is an error
// only once its key is used, so that reading a history needs no provider's secret.
func Load(path string) (Config, error) {
	text, err := readText(path)
	if err != nil {
		return Config{}, fmt.Errorf("read the settings: %w", err)
	}
	config := Default()
	if err := decode(text, &config); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	values := resolver{dir: filepath.Dir(path)}
	if values.resolve("", reflect.ValueOf(&config).Elem()); values.invalid != nil {
		return Config{}, fmt.Errorf("%s: %w", path, values.invalid)
	}
	config.unresolved = values.unresolved
	config.anchor(values.dir)
	return config, nil
}

// readText reads a file as an editor saved it: UTF-8, or what its byte order mark says.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// decode words its own errors, since the library's quote lines that may hold a secret.
// The syntax is checked first, so that what fails afterwards is a key or a value's kind.
func decode(text []byte, config *Config) error {
	if bad, ok := errors.AsType[*toml.DecodeError](toml.Unmarshal(text, new(map[string]any))); ok {
		line, _ := bad.Position()
		if content := bytes.Split(text, []byte("\n"))[line-1]; utf8.RuneCount(content) < len(content) {
			return fmt.Errorf("line %d is not valid TOML; look for a special character outside quotes, such as a no-break space or a curly quote", line)
		}
		return fmt.Errorf("line %d: %w", line, bad)
	}
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(config)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: unknown key %s", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return fmt.Errorf(`line %d: %s has the wrong kind of value: text takes quotes, numbers and true or false take none, and a list is ["a", "b"]`,
			line, strings.Join(bad.Key(), "."))
	}
	return err
}

// anchored makes a path relative to the settings file. Were it relative to the
// working directory, starting elsewhere would begin an empty ledger.
func anchored(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
