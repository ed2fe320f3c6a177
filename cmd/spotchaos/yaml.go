package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"sigs.k8s.io/yaml"
)

// yamlWriter takes JSON values and writes each as a YAML document, so that the two formats cannot differ.
type yamlWriter struct {
	to io.Writer
	// pending is the start of a value that is not complete yet.
	pending []byte
	// separator goes before every document but the first.
	separator string
}

// unescaped matches the characters that JSON may hold as they are, and YAML only as escapes.
var unescaped = regexp.MustCompile(`[\x{7f}-\x{9f}\x{fffe}\x{ffff}]`)

func (w *yamlWriter) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	for {
		var value json.RawMessage
		decoder := json.NewDecoder(bytes.NewReader(w.pending))
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return len(p), nil
		case err != nil:
			return 0, err
		}
		w.pending = w.pending[decoder.InputOffset():]
		document, err := yaml.JSONToYAML(unescaped.ReplaceAllFunc(value, func(character []byte) []byte {
			return fmt.Appendf(nil, `\u%04x`, bytes.Runes(character)[0])
		}))
		if err == nil {
			_, err = fmt.Fprintf(w.to, "%s%s", w.separator, document)
		}
		if err != nil {
			return 0, err
		}
		w.separator = "---\n"
	}
}
