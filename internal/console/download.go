package console

import (
	"io"
	"net/http"
	"time"
)

// maxDownloads leaves most of the database's connections to pages and to the projector.
const maxDownloads = 2

var (
	errManyDownloads = &problemError{http.StatusTooManyRequests, "Other downloads are under way", "Try again when they have finished."}
	errIncomplete    = &problemError{http.StatusServiceUnavailable, "The views are being rebuilt", "A file made now would be incomplete. Try again when they have caught up."}
)

func (c *Console) download(v *visit, name string, write func(io.Writer) error) error {
	if !c.downloads.TryAcquire(1) {
		return errManyDownloads
	}
	defer c.downloads.Release(1)
	position, err := c.views.Position(v.ctx())
	if err != nil {
		return err
	}
	if position.Rebuilding {
		return errIncomplete
	}
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+time.Now().UTC().Format("-2006-01-02")+`.csv"`)
	// Without the mark, Excel does not read the file as UTF-8.
	if _, err = io.WriteString(v.w, "\ufeff"); err == nil {
		err = write(v.w)
	}
	if err != nil {
		c.logger.Warn("a download was cut short", "file", name, "error", err)
		panic(http.ErrAbortHandler) // A cut connection keeps the browser from taking half a file for the whole.
	}
	return nil
}

func (c *Console) breaksCSV(v *visit) error {
	filter, err := v.breakFilter()
	if err != nil {
		return err
	}
	return c.download(v, "breaks", func(w io.Writer) error { return c.views.WriteBreaksCSV(v.ctx(), w, filter) })
}

func (c *Console) payoutsCSV(v *visit) error {
	selection, err := v.selection()
	if err != nil {
		return err
	}
	return c.download(v, "payouts", func(w io.Writer) error { return c.views.WritePayoutsCSV(v.ctx(), w, selection) })
}

func (c *Console) webhooksCSV(v *visit) error {
	return c.download(v, "unmatched-webhooks", func(w io.Writer) error { return c.views.WriteUnmatchedWebhooksCSV(v.ctx(), w) })
}
