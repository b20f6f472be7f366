package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"toolgate/internal/testenv"
)

// browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// startBrowser also fails the test for any exception that a page lets escape.
func startBrowser(t *testing.T) browser {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testenv.Need(t, "chromium")), chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.StartTimeout(2 * time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err == nil && message.IsException() {
				t.Errorf("the page threw: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		cancel()
		release()
		<-done
	})
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) Visit(url string) { b.do(chromedp.Navigate(url)) }

// Eval returns the value of a JavaScript expression, as a string.
func (b browser) Eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

// on waits for the first enabled element that fits selector and holds text, and
// evaluates an expression of it, e, in the same instant: pages redraw themselves.
func (b browser) on(selector, text, expression string) (value string) {
	b.t.Helper()
	arguments, _ := json.Marshal([]string{selector, text})
	script := fmt.Sprintf(`(([selector, text]) => {
		const e = [...document.querySelectorAll(selector)].find(e => !e.disabled && e.innerText.includes(text))
		return e ? "=" + (%s) : ""
	})(%s)`, expression, arguments)
	testenv.Eventually(b.t, fmt.Sprintf("%s with %q", selector, text), func() (found bool) {
		value, found = strings.CutPrefix(b.Eval(script), "=")
		return found
	})
	return value
}

// See waits for an element that holds text, and returns all its text.
func (b browser) See(selector, text string) string {
	b.t.Helper()
	return b.on(selector, text, "e.innerText")
}

func (b browser) Click(selector, text string) {
	b.t.Helper()
	b.on(selector, text, "e.click()")
}

func (b browser) Type(selector, keys string) {
	b.t.Helper()
	b.on(selector, "", "e.focus()")
	b.Press(keys)
}

// Press sends real keystrokes to whatever has the focus.
func (b browser) Press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// TabTo presses Tab until the focus is on an element with exactly that text.
func (b browser) TabTo(text string) {
	b.t.Helper()
	testenv.Eventually(b.t, "the focus to reach "+text, func() bool {
		b.Press("\t")
		return b.Eval("document.activeElement.innerText") == text
	})
}

// Fill replaces a field's value.
func (b browser) Fill(selector, value string) {
	b.t.Helper()
	b.on(selector, "", fmt.Sprintf(`(e.value = %q, e.dispatchEvent(new Event("input", {bubbles: true})), e.dispatchEvent(new Event("change")))`, value))
}

// Await waits for an expression to be true.
func (b browser) Await(expression string) {
	b.t.Helper()
	testenv.Eventually(b.t, expression, func() bool { return b.Eval(expression) == "true" })
}

// SeeNone waits until nothing fits selector.
func (b browser) SeeNone(selector string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("!document.querySelector(%q)", selector))
}

// Download clicks on an element, and returns the text of the file that the page then offers, which is kept off the disk.
func (b browser) Download(selector, text string) string {
	b.t.Helper()
	b.Eval(`(() => {
		const blobs = {}, create = URL.createObjectURL
		URL.createObjectURL = (blob) => ((url) => (blobs[url] = blob, url))(create(blob))
		HTMLAnchorElement.prototype.click = async function () {
			delete HTMLAnchorElement.prototype.click
			window.offered = await blobs[this.href].text()
		}
		delete window.offered
	})()`)
	b.Click(selector, text)
	b.Await(`"offered" in window`)
	return b.Eval("offered")
}
