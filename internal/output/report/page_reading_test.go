//go:build integration

package report

import (
	"fmt"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/spotchaos/spotchaos/internal/testutil/reporttest"
)

// shows waits until the visible text of an element has each of some texts. It ignores case, which styles change.
func (b tab) shows(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.holds(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() &&
			e.innerText.replace(/\s+/g, " ").toLowerCase().includes(%q.toLowerCase()))`, selector, text))
	}
}

func (b tab) usePhone() {
	b.t.Helper()
	b.must(chromedp.Call(b.ctx, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{
		Width: 390, Height: 844, DeviceScaleFactor: 1, Mobile: true,
	}))
	b.holds("innerWidth === 390")
}

func (b tab) tap(x, y float64) {
	b.t.Helper()
	b.must(chromedp.Call(b.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{
		Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: x, Y: y}},
	}))
	b.must(chromedp.Call(b.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{
		Type: "touchEnd", TouchPoints: []*input.TouchPoint{},
	}))
}

func TestAWaivedPassSaysOnItsFirstScreenWhatWasTested(t *testing.T) {
	b := openPage(t, reporttest.Waived())
	b.shows("header", "PASS", "simulated kubelets", "waived", "clients retry")
	b.shows("#objectives", "held Every pod recovers", "waived No dead endpoint", "not tested No request fails")
	b.shows("#limits", "A drain flatters", "No requests were tested")
	b.holds(`document.querySelector(".tested").getBoundingClientRect().bottom < 720`)
}

func TestAnInconclusivePageSaysWhyAndIsNotGreen(t *testing.T) {
	res := reporttest.Inconclusive()
	b := openPage(t, res)
	b.shows("header.warn", "INCONCLUSIVE", res.Reason)
	b.shows("#objectives li:first-child", "unproven")
}

func TestAPageWithAProbeAndADeadEndpoint(t *testing.T) {
	b := openPage(t, reporttest.Harmed())
	b.shows(".tiles", "Slowest recovery 4.8s", "250 of 500 50%, over 50.0s")
	b.shows("header", "killed", "container nginx")
	b.shows("tr", "dead endpoint 12.0s* 12.0s*")

	dead := b.box(".bar[data-kind=dead]")
	b.holds(fmt.Sprintf(`document.elementFromPoint(%f, %f).closest(".bar").dataset.kind === "dead"`,
		dead.Left+dead.Width/2, dead.Top+10))
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, dead.Left+5, dead.Top+5))
	b.shows("#tip", "dead endpoint: 12s (modelled) 5s to 17s Service web")

	b.must(chromedp.Call(b.ctx, cdppage.PrintToPDF, cdppage.PrintToPDFParams{PageRanges: "1"}))
	b.shows("td", "killed: nginx")
}

func TestAnUnrecoveredPodsTimesCanBeReachedByKeyboard(t *testing.T) {
	b := openPage(t, reporttest.Failing())
	b.shows(".tiles .bad", "Slowest recovery not recovered", "2 of 3")
	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), "shop/search-84cd"))
	for presses := 0; !evaluate[bool](b, `document.activeElement.matches("[data-kind=creating]")`); presses++ {
		if presses > 20 {
			t.Fatal("Tab never reaches the pod's first bar")
		}
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	b.shows("#tip", "creating: 0.05s")
	b.do(chromedp.KeyEvent(kb.ArrowRight))
	b.shows("#tip", "waiting for a node: at least 29.95s")
}

func TestTheFilterFindsTheNamesThatThePagePrints(t *testing.T) {
	b := openPage(t, reporttest.Failing())
	for name, want := range map[string]string{
		"shop/cart":            "shop/Deployment/cart,Service cart,cart-5f6b-q8w7z",
		"shop/Service/cart":    "shop/Deployment/cart,Service cart",
		"shop/cart-5f6b-q8w7z": "shop/Deployment/cart,cart-5f6b-q8w7z",
	} {
		evaluate[string](b, `document.querySelector("#filter").value = ""`)
		b.do(chromedp.SendKeys(chromedp.CSS("#filter"), name))
		b.holds(fmt.Sprintf(`[...document.querySelectorAll("#lanes .name")].map(n => n.textContent).join() === %q`, want))
	}
}

func TestAPhoneShowsWholeNamesAndExactTimes(t *testing.T) {
	b := openPage(t, reporttest.Harmed())
	b.usePhone()
	b.holds(`document.documentElement.scrollWidth <= 390`)
	b.holds(`[...document.querySelectorAll("#lanes .name")].every(n => n.scrollWidth <= n.clientWidth)`)
	b.holds(
		`(table => (table.scrollLeft = 1000, table.scrollLeft > 0 && table.querySelector("td").getBoundingClientRect().left >= 0))(
		document.querySelector(".scroll"))`)

	// This bar is two pixels wide, and the finger lands beside it.
	const brief = ".bar[data-kind=failed]:last-child"
	b.holds(`(document.querySelector("` + brief + `").scrollIntoView({block: "center"}), true)`)
	bar := b.box(brief)
	b.tap(bar.Left-12, bar.Top+10)
	b.shows("#tip", "54.9s to 55s")
}

func TestCopyResetsAndWorksWithoutAClipboard(t *testing.T) {
	b := openPage(t, reporttest.Failing())
	// The label is read as it changes, since it resets by itself.
	b.holds(`(window.labels = [], new MutationObserver(changes => labels.push(changes[0].addedNodes[0].textContent))
		.observe(document.querySelector(".copy"), {childList: true}), true)`)
	for _, c := range []struct{ clipboard, label string }{
		{"{writeText: async text => (window.copied = text)}", "Copied"}, {"undefined", "Selected: copy it by hand"},
	} {
		b.holds(`(labels.length = 0, !!Object.defineProperty(navigator, "clipboard", {configurable: true, value: ` +
			c.clipboard + `}))`)
		b.click(".copy")
		b.holds(`labels.join() === "` + c.label + `,Copy"`)
	}
	b.holds(`copied === "spec:\n  replicas: 2\n" && String(getSelection()).includes("replicas: 2")`)
}
