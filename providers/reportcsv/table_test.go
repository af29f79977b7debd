package reportcsv_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/reportcsv"
)

var format = &reportcsv.Format{
	Name:     "test",
	Required: []reportcsv.Column{"Psp Reference", "Currency", "Net (NC)", "Date"},
	Optional: []reportcsv.Column{"Note"},
	Amounts:  []reportcsv.Column{"Net (NC)"},
	Times:    []reportcsv.Column{"Date"},
}

func read(content string, options providers.ReportOptions) (rows []string, err error) {
	table, err := reportcsv.Open(io.NewSectionReader(strings.NewReader(content), 0, int64(len(content))), options, format)
	if err != nil {
		return nil, err
	}
	for table.Next() {
		currency := table.Currency("Currency")
		rows = append(rows, fmt.Sprintf("%s %d %s %s", table.RequiredID("Psp Reference"), table.Amount("Net (NC)", currency),
			currency, table.Time("Date", time.UTC).UTC().Format(time.DateTime)))
	}
	return rows, table.Err()
}

const (
	header = "Psp Reference,Currency,Net (NC),Date,Note\n"
	clean  = header + "A1,EUR,1234.50,2026-02-01 10:05:00,\nB2,JPY,-1500,2026-02-13 22:00:00,x\n"
)

func TestAFileAsPeopleSaveItReadsLikeAClean(t *testing.T) {
	t.Parallel()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	require.NoError(t, err)
	for name, content := range map[string]string{
		"clean":             clean,
		"BOM and CRLF":      "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 with tabs":  utf16,
		"no last newline":   strings.TrimSuffix(clean, "\n"),
		"title":             "sep=,\nFebruary's \"report\n,,,\n" + clean,
		"empty rows":        strings.ReplaceAll(clean, "\n", "\n\n , ,,,\n"),
		"header case":       strings.Replace(clean, header, " PSP_REFERENCE ,currency,net nc,DATE,note\n", 1),
		"joined files":      strings.Replace(clean, "B2", header+"B2", 1),
		"dropped last cell": strings.Replace(clean, "00,\n", "00\n", 1),
		"Latin-1 note":      strings.Replace(clean, ",x", ",caf\xe9", 1),
		"kept as text":      strings.NewReplacer("A1", `"=""A1"""`, "B2", "'B2").Replace(clean),
		"reordered and extra": "Date,More,Net (NC),Currency,Psp Reference\n" +
			"2026-02-01T11:05:00+01:00,\"a,\nb\",1234.5,eur,A1\n2026-02-13T22:00:00Z,,-1500.00,jpy,B2\n",
		"German":   "Psp Reference;Currency;Net (NC);Date\nA1;EUR;1.234,50;01.02.2026 10:05\nB2;JPY;-1.500;13.02.2026 22:00\n",
		"French":   "Psp Reference;Currency;Net (NC);Date\nA1;EUR;1\u202f234,5 €;01/02/2026 10:05\nB2;JPY;−1 500;13/02/2026 22:00\n",
		"American": header + "A1,EUR,\"1,234.50\",2/1/26 10:05 AM,\nB2,JPY,\"(1,500)\",2/13/26 10:00 PM,\n",
		"months":   header + "A1,EUR,1'234.50,1-Feb-26 10:05,\nB2,JPY,1500-,\"February 13, 2026 22:00\",\n",
	} {
		rows, err := read(content, providers.ReportOptions{})
		require.NoError(t, err, name)
		assert.Equal(t, []string{"A1 123450 EUR 2026-02-01 10:05:00", "B2 -1500 JPY 2026-02-13 22:00:00"}, rows, name)
	}
}

func TestAFaultNamesItsLineAndCause(t *testing.T) {
	t.Parallel()
	for content, cause := range map[string]string{
		"":                                                               "the file is empty",
		"PK\x03\x04":                                                     "save it as CSV",
		"a,b\n1,2\n":                                                     "no header",
		"t\nPsp Reference,Currency,Date\n":                               `line 2: the test report lacks the columns ["Net (NC)"]`,
		"Date," + header:                                                 `line 1: the column "Date" appears twice`,
		clean + "C,EUR,1.2.3,2026-02-01,\n":                              `line 4: Net (NC) is "1.2.3": not an amount`,
		clean + "C,EUR,1.234,2026-02-01,\n":                              "line 4: Net (NC) is \"1.234\": EUR has 2 decimals",
		clean + "C,EUR,1e3,2026-02-01,\n":                                "scientific notation",
		clean + "C,EUR,99999999999,2026-02-01,\n":                        "more than twelve digits",
		clean + "C,EUR,1,50,2026-02-01,\n":                               "line 4: the row has 6 cells and the header 5",
		clean + "C,EURO,1,2026-02-01,\n":                                 "not an ISO 4217 currency code",
		clean + "C,EUR,1,2026-02-30,\n":                                  "not a date",
		clean + "C,EUR,1,46054,\n":                                       "serial number",
		clean + "C,EUR,1,01/02/2026,\n":                                  "--date-order",
		clean + "4.55557E+15,EUR,1,2026-02-01,\n":                        "a spreadsheet has turned this id into a number",
		clean + "4555568860022701.0,EUR,1,2026-02-01,\n":                 "a spreadsheet has turned this id into a number",
		clean + "\"4,555,568,860,022,701\",EUR,1,2026-02-01,\n":          "a spreadsheet has turned this id into a number",
		clean + ",EUR,1,2026-02-01,\n":                                   "line 4: Psp Reference is empty",
		clean + "C,EUR,1":                                                "line 4: the last row has 3 of 5 cells",
		"title\r\n" + clean + "\r\nC,EUR,\"1\n":                          "line 6: extraneous or missing",
		clean + "C,EUR,\"" + strings.Repeat("x\n", 1<<20):                "after line 3: a row is longer than 1 MiB",
		"Psp Reference;Currency;Net (NC);Date\nA;KWD;1,234;2026-02-01\n": "--decimal-mark",
	} {
		_, err := read(content, providers.ReportOptions{})
		require.ErrorContains(t, err, cause, "%.200q", content)
	}
}

func TestOptionsSettleWhatTheFileLeavesOpen(t *testing.T) {
	t.Parallel()
	const content = "Psp Reference;Currency;Net (NC);Date\nA;KWD;1,234;01/02/2026\n"
	rows, err := read(content, providers.ReportOptions{DecimalMark: providers.DecimalComma, DateOrder: providers.DayFirst})
	require.NoError(t, err)
	assert.Equal(t, []string{"A 1234 KWD 2026-02-01 00:00:00"}, rows)
	rows, err = read(content, providers.ReportOptions{DecimalMark: providers.DecimalPoint, DateOrder: providers.MonthFirst})
	require.NoError(t, err)
	assert.Equal(t, []string{"A 1234000 KWD 2026-01-02 00:00:00"}, rows)
}

func TestAmountsAsProvidersWriteThem(t *testing.T) {
	t.Parallel()
	for cells, want := range map[string]string{
		"EUR,.11": "11 EUR", "EUR,52": "5200 EUR", "EUR,": "0 EUR", "KWD,1.234": "1234 KWD", "ISK,2790.00": "2790 ISK",
		"EUR,0.100": "10 EUR", `INR,"12,34,567.00"`: "123456700 INR", `EUR,"-0,5"`: "-50 EUR",
	} {
		rows, err := read(header+"A,"+cells+",2026-02-01,\n", providers.ReportOptions{})
		require.NoError(t, err, cells)
		assert.Equal(t, []string{"A " + want + " 2026-02-01 00:00:00"}, rows)
	}
}
