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
	b.do(chromedp.KeyEvent(keys))
}
