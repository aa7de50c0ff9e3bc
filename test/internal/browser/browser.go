// Package browser drives headless Chromium for a test.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/wait"
)

const patience = time.Minute

// A Browser has one tab, which tests take turns with.
type Browser struct {
	ctx context.Context

	mu         sync.Mutex
	complaints []string
}

// Start starts the Chromium that is on PATH. With none it skips the test, unless CI is set.
func Start(t testing.TB) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(find(t)),
		chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		// Neither the page nor Chromium itself can reach another machine.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1360, 850)))

	b := &Browser{ctx: ctx}
	console := chromedp.Console(ctx)
	go func() {
		for message, err := range console {
			if err != nil {
				return
			}
			// Tests take the command away on purpose, and ask for what is not there.
			if !strings.HasPrefix(message.Text, "Failed to load resource") {
				b.mu.Lock()
				b.complaints = append(b.complaints, fmt.Sprint(message))
				b.mu.Unlock()
			}
		}
	}()
	return b
}

func find(t testing.TB) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("CI"), "CI must have chromium on PATH")
	t.Skip("chromium is not on PATH")
	return ""
}

// A Tab is the browser in the hands of one test.
type Tab struct {
	t testing.TB
	*Browser
}

// Open loads a page. An exception or a breach of the page's policy fails the test.
func (b *Browser) Open(t testing.TB, url string) Tab {
	t.Helper()
	tab := Tab{t, b}
	t.Cleanup(func() {
		tab.Do(chromedp.Navigate("about:blank"))
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, complaint := range b.complaints {
			t.Error("the console says:", complaint)
		}
		b.complaints = nil
	})
	tab.Do(chromedp.Navigate(url))
	return tab
}

// Do runs actions.
func (tab Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	require.NoError(tab.t, chromedp.Do(ctx, actions...))
}

// Press types keys, as a person would.
func (tab Tab) Press(keys string) {
	tab.t.Helper()
	tab.Do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		for _, key := range keys {
			strokes := kb.Encode(key)
			// chromedp.KeyEvent sends the character apart from its key, so that the page could not prevent its being typed.
			if len(strokes) == 3 {
				strokes[0].Text = strokes[1].Text
				strokes = slices.Delete(strokes, 1, 2)
			}
			for _, stroke := range strokes {
				if _, err := cdp.Call(ctx, target, input.DispatchKeyEvent, *stroke); err != nil {
					return err
				}
			}
		}
		return nil
	}))
}

// Eval returns the value of an expression, or of its promise.
func Eval[T any](tab Tab, expression string) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	require.NoError(tab.t, err, expression)
	return value
}

// Sees waits until the text of the elements that a selector picks, with its white space collapsed, matches a pattern.
func (tab Tab) Sees(selector, pattern string) {
	tab.t.Helper()
	tab.await(selector, func() error {
		text := Eval[string](tab, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText || e.title).join(' ').replace(/\s+/g, ' ')`, selector))
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("%.2000q does not match %q", text, pattern)
		}
		return nil
	})
}

// Counts waits until a selector picks that many elements.
func (tab Tab) Counts(selector string, want int) {
	tab.t.Helper()
	tab.await(selector, func() error {
		if got := Eval[int](tab, fmt.Sprintf(`document.querySelectorAll(%q).length`, selector)); got != want {
			return fmt.Errorf("there are %d, not %d", got, want)
		}
		return nil
	})
}

func (tab Tab) await(what string, check func() error) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	require.NoError(tab.t, wait.For(ctx, what, func(context.Context) error { return check() }))
}

// Photograph saves NAME-light.png and NAME-dark.png in the folder HANDOVER_SCREENSHOTS, if that is set.
func (tab Tab) Photograph(name string) {
	tab.t.Helper()
	dir := os.Getenv("HANDOVER_SCREENSHOTS")
	if dir == "" {
		return
	}
	for _, theme := range []string{"dark", "light"} {
		Eval[string](tab, fmt.Sprintf(`document.documentElement.dataset.theme = %q`, theme))
		picture, err := chromedp.Run(tab.ctx, chromedp.CaptureScreenshot())
		require.NoError(tab.t, err)
		require.NoError(tab.t, os.WriteFile(fmt.Sprintf("%s/%s-%s.png", dir, name, theme), picture, 0o644))
	}
}
