package adyen

import (
	"context"
	"errors"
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

// ErrNoReportAccess means that the account is not set up to download reports.
var ErrNoReportAccess = errors.New("downloading a report needs the account's report_url and report_api_key")

var (
	readableReport = regexp.MustCompile(`^(settlement_detail|payments_accounting)_report_[\w-]{1,100}\.csv$`)
	batchReport    = regexp.MustCompile(`^settlement_detail_report_batch_(\d{1,9})\.csv$`)
)

// ReportName is the name of a report file, as REPORT_AVAILABLE gives it.
type ReportName string

// BatchReport names the settlement details of a batch.
func BatchReport(batch int) ReportName {
	return ReportName(fmt.Sprintf("settlement_detail_report_batch_%d.csv", batch))
}

// Readable reports whether ReadReport can read a file of this name. Such a name is safe in a path.
func (n ReportName) Readable() bool { return readableReport.MatchString(string(n)) }

// Batch returns the number of the one whole batch that the file settles.
func (n ReportName) Batch() (int, bool) {
	match := batchReport.FindStringSubmatch(string(n))
	if match == nil {
		return 0, false
	}
	batch, err := strconv.Atoi(match[1])
	return batch, err == nil
}

// Day returns the start of the day whose whole payment accounting the file is.
// A report that somebody filtered has another name.
func (n ReportName) Day(zone *time.Location) (time.Time, bool) {
	day, err := time.ParseInLocation("payments_accounting_report_2006_01_02.csv", string(n), zone)
	return day, err == nil
}

// reportClient follows no redirect, which could lead the key elsewhere.
var reportClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// DownloadReport copies a report from the configured address. The address in
// the announcement is unsigned, and never used.
func (p *Provider) DownloadReport(ctx context.Context, name ReportName, into io.Writer) error {
	if !name.Readable() {
		return fmt.Errorf("%.120q is not the name of a settlement or accounting report", name)
	}
	if p.reportURL == "" || p.reportAPIKey == "" {
		return ErrNoReportAccess
	}
	address := strings.TrimSuffix(p.reportURL, reportPath) + reportPath + "/" + p.merchantAccount + "/" + string(name)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-API-Key", p.reportAPIKey)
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
