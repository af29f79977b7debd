package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Progress shows how far a task is: as a bar on a terminal, and elsewhere as a line every five seconds.
func Progress(w io.Writer, task string) func(done, total int64) {
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		last := time.Now()
		return func(done, total int64) {
			if time.Since(last) >= 5*time.Second {
				last = time.Now()
				fmt.Fprintf(w, "%s: %d%%\n", task, 100*done/max(total, 1))
			}
		}
	}
	bar := progressbar.NewOptions(100, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(task),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	return func(done, total int64) { _ = bar.Set64(100 * done / max(total, 1)) } // A bar that cannot be drawn is no reason to stop.
}
