package reportcsv

import "github.com/opledger/opledger/providers"

// spelling is what a file's unambiguous values say about the others.
type spelling struct {
	marks  map[providers.DecimalMark]bool
	orders map[providers.DateOrder]bool
}

// survey reads the whole file once more. Files as providers write them seldom need it.
func (t *Table) survey() *spelling {
	if t.spelling != nil {
		return t.spelling
	}
	t.spelling = &spelling{marks: map[providers.DecimalMark]bool{}, orders: map[providers.DateOrder]bool{}}
	for rows := start(t.file, providers.ReportOptions{}, t.header); rows.Next(); {
		for _, column := range t.format.Amounts {
			digits, _ := unsigned(rows.Text(column), "")
			if mark, _ := markOf(digits); mark != "" {
				t.spelling.marks[mark] = true
			}
		}
		for _, column := range t.format.Times {
			if written, ok := splitTime(rows.Text(column)); ok && written.order != "" {
				t.spelling.orders[written.order] = true
			}
		}
	}
	return t.spelling
}

// only returns a set's one member. It is the zero value where the file has none, or contradicts itself.
func only[T comparable](set map[T]bool) (member T) {
	if len(set) == 1 {
		for member = range set {
			break
		}
	}
	return member
}
