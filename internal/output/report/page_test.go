//go:build integration

package report

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/testutil/reporttest"
)

// tab is a result's page, open in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openPage fails the test if the page ever throws, or logs. Its policy makes it log any attempt to load something.
func openPage(t *testing.T, res *result.Result) tab {
	path := filepath.Join(t.TempDir(), PageName)
	if err := os.WriteFile(path, []byte(renderAs(t, "html", res, render.Style{})), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.WindowSize(1280, 2400), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	opened, console := tab{t, ctx}, chromedp.Console(ctx)
	t.Cleanup(func() {
		const end = "the test has ended"
		evaluate[bool](opened, `!console.log("`+end+`")`)
		for message, err := range console {
			if err != nil {
				t.Fatal(err)
			}
			if message.Text == end {
				return
			}
			t.Error(message)
		}
	})
	opened.do(chromedp.Navigate("file://" + path))
	return opened
}

func (b tab) must(_ any, err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(nil, chromedp.Do(b.ctx, actions...))
}

func evaluate[T any](b tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	b.must(value, err)
	return value
}

// holds waits for a condition, written in JavaScript.
func (b tab) holds(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !evaluate[bool](b, condition); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatal("never true:", condition)
		}
	}
}

func (b tab) emulate(media, scheme string) {
	b.t.Helper()
	b.must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Media: media, Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

type box struct{ Left, Top, Width float64 }

func (b tab) box(selector string) box {
	b.t.Helper()
	return evaluate[box](b, `document.querySelector("`+selector+`").getBoundingClientRect().toJSON()`)
}

func near(a, b float64) bool { return a-b < 3 && b-a < 3 }

func TestThePageLeadsWithTheVerdictAndDrawsOneAxis(t *testing.T) {
	b := openPage(t, reporttest.Failing())
	if verdict, fixes, chart := b.box("h1"), b.box("#findings"), b.box("#chart"); verdict.Top >= fixes.Top ||
		fixes.Top >= chart.Top {
		t.Errorf("out of order: %v, %v, %v", verdict, fixes, chart)
	}
	// The gap and the failed requests both last from 2 s to 14.4 s, of 32 s.
	axis := b.box("#ticks")
	for _, kind := range []string{"gap", "failed"} {
		if bar := b.box(".bar[data-kind=" + kind + "]"); !near(bar.Left, axis.Left+axis.Width*2/32) ||
			!near(bar.Width, axis.Width*12.4/32) {
			t.Errorf("%s is at %v, on the axis %v", kind, bar, axis)
		}
	}
	stuck := b.box(".bar.unfinished")
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, stuck.Left+50, stuck.Top+5))
	b.holds(`document.querySelector("#tip").innerText.startsWith("waiting for a node: at least 29.95s")`)
}

func TestZoom(t *testing.T) {
	b := openPage(t, reporttest.Failing())
	const gap = ".bar[data-kind=gap]"
	axis, before := b.box("#ticks"), b.box(gap)
	b.do(chromedp.DragAndDropXY(before.Left, before.Top+5, before.Left+before.Width, before.Top+5))
	if zoomed := b.box(gap); !near(zoomed.Left, axis.Left) || !near(zoomed.Width, axis.Width) {
		t.Errorf("a drag across the gap should fill the axis %v with it, but it is at %v", axis, zoomed)
	}
	b.holds(`!document.querySelector("#lanes details:not([open])")`)
	b.click("#zoom-fit")
	b.click("#zoom-in")
	if doubled := b.box(gap); !near(doubled.Width, 2*before.Width) {
		t.Errorf("from %v to %v", before, doubled)
	}
	b.click("#zoom-out")
	if after := b.box(gap); !near(after.Left, before.Left) || !near(after.Width, before.Width) {
		t.Errorf("from %v to %v", before, after)
	}
}

func TestThreeThousandVictimsAreDrawnOnDemand(t *testing.T) {
	b := openPage(t, reporttest.Large())
	const lanes = `document.querySelectorAll("#lanes .lane").length`
	b.holds(lanes + " > 300 && " + lanes + " < 400")
	b.click("#toggle-all")
	b.holds(lanes + " === 1 + 100 + 300 + 300 + 3000")
	b.holds(
		`(document.querySelector("#chart").scrollTop = 1e6) && !![...document.querySelectorAll("#lanes .track")].at(-1).firstChild`)
	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), "app-299-6c8d-00009"))
	b.holds(
		`[...document.querySelectorAll("#lanes .name")].map(n => n.textContent).join() === "team-19/Deployment/app-299,app-299-6c8d-00009"`)
}

func TestDarkScreensAndPaper(t *testing.T) {
	b := openPage(t, reporttest.Large())
	const brightness = `Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0])`
	b.emulate("screen", "light")
	b.holds(brightness + " > 200")
	b.emulate("screen", "dark")
	b.holds(brightness + " < 50")

	b.click("#zoom-in")
	b.emulate("print", "dark")
	b.must(chromedp.Call(b.ctx, cdppage.PrintToPDF, cdppage.PrintToPDFParams{PageRanges: "1"}))
	b.holds(brightness + ` === 255 && !document.querySelector(".more:not([open])")`)
	b.holds(
		`[...document.querySelectorAll("#chart, .scroll")].every(e => e.scrollHeight <= e.clientHeight + 1 && e.scrollWidth <= e.clientWidth + 1)`)
}

func TestPhasesDifferByMoreThanColour(t *testing.T) {
	res := reporttest.Passing()
	res.Pods[0].Phases = nil
	for _, kind := range barKinds() {
		res.Pods[0].Phases = append(res.Pods[0].Phases, result.Phase{Name: result.PhaseName(kind.Name), Seconds: 1})
	}
	patterns := evaluate[map[string]string](openPage(t, res),
		`Object.fromEntries([...document.querySelectorAll("#legend i")].map(
		i => [i.dataset.kind, getComputedStyle(i).backgroundImage + getComputedStyle(i).backgroundSize]))`)
	if len(patterns) != len(barKinds()) {
		t.Fatalf("the legend has %d kinds", len(patterns))
	}
	// These share a plain fill, but never a lane.
	delete(patterns, "taken")
	delete(patterns, "failed")
	delete(patterns, "requests")
	kindOf := map[string]string{}
	for kind, pattern := range patterns {
		if other, taken := kindOf[pattern]; taken {
			t.Errorf("%s and %s look alike without colour", kind, other)
		}
		kindOf[pattern] = kind
	}
}

func TestClusterTextRunsNothingInTheBrowser(t *testing.T) {
	b := openPage(t, reporttest.Hostile(reporttest.Markup))
	b.holds(`window.injected === undefined && !document.querySelector("img")`)
	wantAll(t, evaluate[string](b, `document.querySelector("#lanes").textContent`), render.Safe(reporttest.Markup))
}
