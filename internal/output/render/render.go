// Package render has the pieces that every command prints with: tables, colours, times and escaping.
//
// Every function takes text as the cluster gave it, and escapes it itself.
package render

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
)

// WriteJSON prints a value as every "-o json" does.
func WriteJSON(w io.Writer, value any) error {
	var compact, indented bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// Unlike SetIndent, this allocates once, which saves seconds on a large report.
	_ = json.Indent(&indented, compact.Bytes(), "", "  ") // What was just encoded is valid.
	_, err := indented.WriteTo(w)
	return err
}

// WriteLines prints lines that are already safe, in one write.
func WriteLines(w io.Writer, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}
