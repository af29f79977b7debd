package console

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/report"
)

const (
	// maxDownloads leaves most of the database's connections to pages and to the projector.
	maxDownloads = 2
	downloadPage = 2000
)

var (
	errManyDownloads = &problemError{http.StatusTooManyRequests, "Other downloads are under way", "Try again when they have finished."}
	errRebuilding    = &problemError{http.StatusServiceUnavailable, "The views are being rebuilt", "What you asked for may be missing until they have caught up. Try again then."}
	unsafeInName     = regexp.MustCompile(`[^\w.-]+`)
)

// fileName says what a download holds: the list, then each filter, and the period or else the day.
func (v *visit) fileName(list string) string {
	parts := []string{list}
	for _, name := range []string{"account", "id", "currency", "q", "status", "kind", "code", "state", "type", "attention", "from", "to"} {
		if value := v.query(name); value != "" && (name == "from" || name == "to") {
			parts = append(parts, name+"-"+value)
		} else if value != "" {
			parts = append(parts, unsafeInName.ReplaceAllString(value[:min(len(value), 40)], "-"))
		}
	}
	if v.query("to") == "" {
		parts = append(parts, time.Now().UTC().Format("on-2006-01-02"))
	}
	return strings.Join(parts, "_") + ".csv"
}

func (c *Console) download(v *visit, list string, write func(io.Writer) error) error {
	if _, _, err := v.period(); err != nil {
		return err
	}
	if v.listing("").Backwards() {
		return errBackwards
	}
	if !c.downloads.TryAcquire(1) {
		return errManyDownloads
	}
	defer c.downloads.Release(1)
	if err := c.whole(v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+v.fileName(list)+`"`)
	_, err := io.WriteString(v.w, "\ufeff") // Without the mark, Excel does not read the file as UTF-8.
	if err == nil {
		err = write(v.w)
	}
	if err == nil {
		err = c.whole(v)
	}
	if err != nil {
		c.logger.Warn("a download was cut short", "file", list, "error", err)
		panic(http.ErrAbortHandler) // A cut connection keeps the browser from taking half a file for the whole.
	}
	return nil
}

// whole fails while the views are being rebuilt.
func (c *Console) whole(v *visit) error {
	position, err := c.views.Position(v.ctx())
	if err == nil && position.Rebuilding {
		return errRebuilding
	}
	return err
}

// downloadPages writes every page of a list, under columns that are given with spaces between.
// next returns the following page, and whether there are more.
func downloadPages[T any](c *Console, v *visit, list, columns string, cells func(*T) report.Cells, next func() ([]T, bool, error)) error {
	return c.download(v, list, func(w io.Writer) error {
		return report.WriteCSV(w, strings.Fields(columns), func(visit func(*T) error) error {
			for {
				rows, more, err := next()
				for i := 0; i < len(rows) && err == nil; i++ {
					err = visit(&rows[i])
				}
				if err != nil || !more {
					return err
				}
			}
		}, cells)
	})
}

// bySequence turns a list that is paged by sequence into what downloadPages takes.
func bySequence[T any](read func(projections.Paging) (projections.Page[T], error)) func() ([]T, bool, error) {
	paging := projections.Paging{Size: downloadPage}
	return func() ([]T, bool, error) {
		page, err := read(paging)
		paging.Before = page.Next
		return page.Rows, page.Next != 0, err
	}
}
