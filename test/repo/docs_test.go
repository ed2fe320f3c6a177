package repo

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spotchaos/spotchaos/scenarios"
)

func pages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("../../docs/*/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../CONTRIBUTING.md", "../../SECURITY.md", "../../CHANGELOG.md",
		"../../docs/architecture.md") {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(content)
	}
	return pages
}

var (
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInURL = regexp.MustCompile(`[^\w -]`)
	scenario = regexp.MustCompile("(?s)```yaml\n(apiVersion: spotchaos.io/v1\nkind: Scenario\n.*?)```")
	target   = regexp.MustCompile("(?m)(?:^|`)make ([a-z-]+)")
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	all := pages(t)
	for path, page := range all {
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			file := path
			if match[1] != "" {
				file = filepath.Join(filepath.Dir(path), match[1])
			}
			anchors := map[string]bool{"": true}
			for _, title := range heading.FindAllStringSubmatch(all[file], -1) {
				anchors[strings.ReplaceAll(notInURL.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")] = true
			}
			if _, err := os.Stat(file); err != nil || !anchors[match[2]] {
				t.Errorf("%s: the link %s leads nowhere", path, match[0])
			}
		}
	}
}

func TestEveryScenarioInTheDocsLoadsAndEveryMakeTargetExists(t *testing.T) {
	makefile, err := os.ReadFile("../../Makefile")
	if err != nil {
		t.Fatal(err)
	}
	loaded := 0
	for path, page := range pages(t) {
		for _, match := range scenario.FindAllStringSubmatch(page, -1) {
			if _, err := scenarios.Parse(path, []byte(match[1])); err != nil {
				t.Error(err)
			}
			loaded++
		}
		for _, match := range target.FindAllStringSubmatch(page, -1) {
			if !strings.Contains(string(makefile), "\n"+match[1]+":") {
				t.Errorf("%s: there is no `make %s`", path, match[1])
			}
		}
	}
	if loaded == 0 {
		t.Error("the docs show no scenario")
	}
}
