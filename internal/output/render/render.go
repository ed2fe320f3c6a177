// Package render has the pieces that every command prints with: tables, colours, times and escaping.
//
// Every function takes text as the cluster gave it, and escapes it itself.
package render

import (
	"encoding/json"
	"io"
	"strings"
)

// WriteJSON prints a value as every "-o json" does.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// WriteLines prints lines that are already safe, in one write.
func WriteLines(w io.Writer, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}
