//go:build bench && linux

package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

const appManifests = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-%[1]d, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: app-%[1]d}}
  template:
    metadata: {labels: {app: app-%[1]d, team: shop}}
    spec:
      containers:
        - {name: main, image: example.test/app-%[1]d, ports: [{containerPort: 8080}], resources: {requests: {cpu: %[2]dm, memory: 128Mi}}}
---
apiVersion: v1
kind: Service
metadata: {name: app-%[1]d, namespace: shop}
spec: {selector: {app: app-%[1]d, team: shop}, ports: [{port: 8080}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app-%[1]d, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: app-%[1]d}}}
`

func write(t *testing.T, path, content string) string {
	testcluster.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testcluster.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// apps writes a file of Deployments, each with a Service and a PDB.
func apps(t *testing.T, folder string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, appManifests, i, 50+i%97)
	}
	return write(t, filepath.Join(folder, "apps.yaml"), text.String())
}

// seconds is the median of three.
func seconds(run func()) float64 {
	var took []float64
	for range 3 {
		began := time.Now()
		run()
		took = append(took, time.Since(began).Seconds())
	}
	return percentile(took, 50)
}

func secondsOf(t *testing.T, args ...string) float64 {
	return seconds(func() { optimised(testcluster.Command(t, args...), "spotchaos").Expect(0) })
}

func under(work string, took, most float64) row {
	return row{work, "", fmt.Sprintf("%.1f s", took), fmt.Sprintf("%g s", most), took <= most}
}

func measureCapacity(t *testing.T) []row {
	capacity := func(count int, flags ...string) float64 {
		return secondsOf(t, append([]string{
			"capacity", "-f", apps(t, t.TempDir(), count), "--node-pool", fmt.Sprintf("name=spot,nodes=%d,cpu=8,zones=3", count/10),
		}, flags...)...)
	}
	small, large := capacity(300), capacity(3000)
	return []row{
		under("`capacity`, 1,000 Deployments on 100 nodes", capacity(1000), 2),
		{
			"`capacity`, 3,000 on 300", fmt.Sprintf("300 on 30: %.2f s", small),
			fmt.Sprintf("%.1f s: %.1f times as long", large, large/small), "at most 12 times", large <= 12*small,
		},
		under("`capacity --count 3`, 300 on 30", capacity(300, "--count", "3"), 3),
	}
}

// measureCheck spends a third of its time on parsing, a third on making, testing and printing 150,000 patches, and
// most of the rest on garbage collection.
func measureCheck(t *testing.T) []row {
	input, megabytes := apps(t, t.TempDir(), 50_000), 0.0
	took := seconds(func() {
		p := optimised(testcluster.Command(t, "check", "-o", "json", "-f", input), "spotchaos")
		p.Stdout = nil
		megabytes = float64(p.Expect(0).ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1000
	})
	return []row{
		{
			"`check`, 50,000 workloads", "", fmt.Sprintf("%.1f s, %.0f MB", took, megabytes), "7.8 s, 800 MB",
			took <= 7.8 && megabytes <= 800,
		},
		under("`forecast`, 1,000 workloads at three rates", secondsOf(t, "forecast", "-f", apps(t, t.TempDir(), 1000)), 5),
	}
}

// measureShapes leaves the workloads without their PDBs, so that fix also adds objects.
func measureShapes(t *testing.T) (rows []row) {
	documents := func(count int) (text string) {
		app, _, _ := strings.Cut(appManifests, "---\napiVersion: policy/v1")
		for i := range count {
			text += fmt.Sprintf(app, i, 100)
		}
		return text
	}
	for _, shape := range []struct {
		name  string
		write func(folder, documents string)
	}{
		{"one file", func(folder, documents string) { write(t, filepath.Join(folder, "apps.yaml"), documents) }},
		{"a List", func(folder, documents string) {
			items := strings.ReplaceAll(strings.ReplaceAll("\n"+documents, "\n", "\n  "), "\n  ---\n  ", "\n- ")
			write(t, filepath.Join(folder, "apps.yaml"), "apiVersion: v1\nkind: List\nitems:"+strings.TrimRight(items, " "))
		}},
		{"one kustomization", func(folder, documents string) {
			write(t, filepath.Join(folder, "apps.yaml"), documents)
			write(t, filepath.Join(folder, "kustomization.yaml"), "resources: [apps.yaml]\nnamespace: shop")
		}},
	} {
		small, large := t.TempDir(), t.TempDir()
		shape.write(small, documents(100))
		shape.write(large, documents(1000))
		for _, command := range []string{"check", "fix"} {
			few, many := secondsOf(t, command, "-f", small), secondsOf(t, command, "-f", large)
			rows = append(rows, row{
				fmt.Sprintf("`%s`, 1,000 workloads in %s", command, shape.name), fmt.Sprintf("100: %.2f s", few),
				fmt.Sprintf("%.1f s: %.1f times as long", many, many/few), "at most 12 times", many <= 12*few,
			})
		}
	}
	return rows
}

func measureKustomize(t *testing.T) (rows []row) {
	for _, c := range []struct {
		work                    string
		apps, patches, overlays int
		most                    float64
	}{
		{"a kustomization of 1,500 objects", 500, 0, 1, 1.2},
		{"450 objects with 150 patches", 150, 150, 1, 1.2},
		{"six overlays of 450 objects", 150, 10, 6, 1},
	} {
		root, overlay := t.TempDir(), "resources: [../base]\npatches:\n"
		apps(t, filepath.Join(root, "base"), c.apps)
		write(t, filepath.Join(root, "base", "kustomization.yaml"), "resources: [apps.yaml]")
		for i := range c.patches {
			overlay += fmt.Sprintf("- patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-%d, namespace: shop}, spec: {replicas: 4}}'\n", i)
		}
		var folders []string
		for i := range c.overlays {
			folders = append(folders, filepath.Dir(write(t, filepath.Join(root, fmt.Sprint("overlay-", i), "kustomization.yaml"), overlay)))
		}
		theirs := seconds(func() {
			for _, folder := range folders {
				build := exec.Command(*kubectl, "kustomize", folder)
				build.Env = append(os.Environ(), "GOGC=")
				testcluster.Must(t, build.Run())
			}
		})
		ours := secondsOf(t, "check", "-f", root)
		rows = append(rows, row{
			"`check`, " + c.work, fmt.Sprintf("`kubectl kustomize`: %.1f s", theirs),
			fmt.Sprintf("%.1f s: %.2f times as long", ours, ours/theirs), fmt.Sprintf("at most %g times", c.most), ours <= c.most*theirs,
		})
	}
	return rows
}
