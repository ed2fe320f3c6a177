package fix

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
)

// fileChange is the whole text of a file, before and after.
type fileChange struct {
	path, before, after string
	isNew               bool
}

// relativeTo names a file from the first of the folders that holds it, as `git apply` wants it.
func relativeTo(folders []string, path string) string {
	for _, folder := range folders {
		relative, err := filepath.Rel(manifest.RealPath(folder), manifest.RealPath(path))
		if err == nil && filepath.IsLocal(relative) && relative != "." {
			return filepath.ToSlash(relative)
		}
	}
	return filepath.Base(path)
}

var hasSecret = regexp.MustCompile(`kind"?:\s*["']?Secret\b`)

func (c fileChange) diff(name string) string {
	diff := difflib.UnifiedDiff{
		A: linesOf(c.before), B: linesOf(c.after), FromFile: "a/" + name, ToFile: "b/" + name, Context: 3,
	}
	if c.isNew {
		diff.FromFile = "/dev/null"
	}
	// The context of a change must end at the "---" before a Secret, and not reach into it.
	if hasSecret.MatchString(c.before) {
		diff.A, diff.B, diff.Context = markSecrets(diff.A), markSecrets(diff.B), 1
	}
	text, _ := difflib.GetUnifiedDiffString(diff) // It writes to memory.
	return strings.ReplaceAll(text, secretMark, "")
}

// secretMark cannot occur in YAML.
const secretMark = "\x00"

// markSecrets makes the "---" before each Secret differ from the one that comes with a new document.
func markSecrets(lines []string) []string {
	separator := -1
	for i, line := range lines {
		if strings.HasPrefix(line, "---") {
			separator = i
		} else if separator >= 0 && hasSecret.MatchString(line) {
			lines[separator], separator = lines[separator]+secretMark, -1
		}
	}
	return lines
}

func linesOf(text string) []string {
	lines := slices.Collect(strings.Lines(text))
	if text != "" && !strings.HasSuffix(text, "\n") {
		lines[len(lines)-1] += "\n\\ No newline at end of file\n"
	}
	return lines
}

// Write changes all the files, or none. Each is first written beside its place, so that a full disk or a missing
// permission is found before anything has changed.
func (r *Report) Write() error {
	var staged []string
	defer func() {
		for _, path := range staged {
			_ = os.Remove(path) // It is gone if it was renamed.
		}
	}()
	for _, change := range r.fileChanges {
		path, err := change.stage()
		if staged = append(staged, path); err != nil {
			return fmt.Errorf("no file was changed: %w", err)
		}
	}
	for i, change := range r.fileChanges {
		if err := os.Rename(staged[i], change.path); err != nil {
			return errors.Join(fmt.Errorf("the changes were undone: %w", err), undo(r.fileChanges[:i]))
		}
	}
	r.Written = true
	return nil
}

func (c fileChange) stage() (path string, err error) {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(c.path); err == nil {
		mode = info.Mode().Perm()
	}
	if now, err := os.ReadFile(c.path); string(now) != c.before || (err != nil) != c.isNew {
		return "", fmt.Errorf("%s has changed since it was read; run the command again", c.path)
	}
	file, err := os.CreateTemp(filepath.Dir(c.path), ".spotchaos-*")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(c.after)
	return file.Name(), errors.Join(err, file.Chmod(mode), file.Close())
}

func undo(changes []fileChange) (err error) {
	for _, c := range changes {
		if c.isNew {
			err = errors.Join(err, os.Remove(c.path))
		} else {
			err = errors.Join(err, os.WriteFile(c.path, []byte(c.before), 0o600))
		}
	}
	return err
}
