package browser

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/go-rod/rod/lib/proto"
)

// Medium is what a page is shown on.
type Medium struct {
	Width, Height int // These are in CSS pixels.
	Dark, Print   bool
}

// Show lays the page out anew for a medium.
func (b *Browser) Show(m Medium) error {
	media, scheme := "screen", "light"
	if m.Print {
		media = "print"
	}
	if m.Dark {
		scheme = "dark"
	}
	features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	return errors.Join(proto.EmulationSetDeviceMetricsOverride{Width: m.Width, Height: m.Height, DeviceScaleFactor: 1}.Call(b),
		proto.EmulationSetEmulatedMedia{Media: media, Features: features}.Call(b))
}

// Open loads a file by its absolute path, and waits for all that it asks for.
func (b *Browser) Open(path string) error {
	b.mutex.Lock()
	b.requests, b.complaints = nil, nil
	b.mutex.Unlock()
	opened, err := proto.PageNavigate{URL: (&url.URL{Scheme: "file", Path: path}).String()}.Call(b)
	if err != nil {
		return err
	}
	if opened.ErrorText != "" {
		return fmt.Errorf("opening %s: %s", path, opened.ErrorText)
	}
	return b.process.Await(b.ctx, func() bool {
		var loaded bool
		return b.Evaluate(`location.protocol == "file:" && document.readyState == "complete"`, &loaded) == nil && loaded
	})
}

// Evaluate decodes the value of some JavaScript. That runs whatever the page's policy is.
func (b *Browser) Evaluate(source string, result any) error {
	answer, err := proto.RuntimeEvaluate{Expression: source, ReturnByValue: true, AwaitPromise: true}.Call(b)
	if err != nil {
		return err
	}
	if failure := answer.ExceptionDetails; failure != nil {
		return fmt.Errorf("%s %s", failure.Text, answer.Result.Description)
	}
	return answer.Result.Value.Unmarshal(result)
}

// Key is one of the keyboard's.
type Key struct {
	name, text string
	code       int
}

// Tab moves the focus on.
func Tab() Key { return Key{name: "Tab", code: 9} }

// Enter presses what has the focus.
func Enter() Key { return Key{name: "Enter", text: "\r", code: 13} }

// Press types keys as a user does.
func (b *Browser) Press(keys ...Key) error {
	for _, key := range keys {
		down := proto.InputDispatchKeyEvent{Type: proto.InputDispatchKeyEventTypeKeyDown, Key: key.name, WindowsVirtualKeyCode: key.code}
		up := down
		down.Text, up.Type = key.text, proto.InputDispatchKeyEventTypeKeyUp
		if err := errors.Join(down.Call(b), up.Call(b)); err != nil {
			return err
		}
	}
	return nil
}

// Picture returns a PNG of what is in view.
func (b *Browser) Picture() ([]byte, error) {
	picture, err := proto.PageCaptureScreenshot{}.Call(b)
	if err != nil {
		return nil, err
	}
	return picture.Data, nil
}
