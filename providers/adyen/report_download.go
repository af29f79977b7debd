package adyen

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/providers"
)

const reportPath = "/reports/download/MerchantAccount"

var (
	// A readable report's name is safe in a path.
	readableReport = regexp.MustCompile(`^(settlement_detail|payments_accounting)_report_[\w-]{1,100}\.csv$`)
	batchReport    = regexp.MustCompile(`^settlement_detail_report_batch_(\d{1,9})\.csv$`)
)

// publisher serves the files that REPORT_AVAILABLE names.
type publisher struct{ *Provider }

// BatchName names the settlement details of a batch.
func (publisher) BatchName(batch int) string {
	return fmt.Sprintf("settlement_detail_report_batch_%d.csv", batch)
}

// Describe relies on a report that somebody filtered having another name.
func (publisher) Describe(name string, zone *time.Location) (holds providers.Publication, readable bool) {
	if match := batchReport.FindStringSubmatch(name); match != nil {
		holds.Batch, _ = strconv.Atoi(match[1]) // Nine digits fit.
	}
	if day, err := time.ParseInLocation("payments_accounting_report_2006_01_02.csv", name, zone); err == nil {
		holds.Day = day
	}
	return holds, readableReport.MatchString(name)
}

// reportClient follows no redirect, which could lead the key elsewhere.
var reportClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Download copies a report from the configured address. The address in
// the announcement is unsigned, and never used.
func (p publisher) Download(ctx context.Context, name string, into io.Writer) error {
	if !readableReport.MatchString(name) {
		return fmt.Errorf("%.120q is not the name of a settlement or accounting report", name)
	}
	if p.reportURL == "" || p.secrets.Load().reportAPIKey == "" {
		return providers.ErrNoReportAccess
	}
	address := strings.TrimSuffix(p.reportURL, reportPath) + reportPath + "/" + p.merchantAccount + "/" + name
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-API-Key", p.secrets.Load().reportAPIKey)
	response, err := reportClient.Do(request)
	if err != nil {
		return fmt.Errorf("download %s: %w", name, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("download %s: status %d", name, response.StatusCode)
	}
	// One byte too many is enough for the reader to refuse the file.
	if _, err := io.Copy(into, io.LimitReader(response.Body, providers.MaxReportBytes+1)); err != nil {
		return fmt.Errorf("download %s: %w", name, err)
	}
	return nil
}
