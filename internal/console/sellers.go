package console

import (
	"net/http"

	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/report"
)

func (v *visit) sellerFilter() projections.SellerFilter {
	return projections.SellerFilter{Account: v.account(), Destination: v.query("q"), After: v.query("before")}
}

func (c *Console) sellers(v *visit) error {
	filter := v.sellerFilter()
	found, err := c.views.Sellers(v.ctx(), filter)
	if err != nil {
		return err
	}
	accounts, err := c.accountChoice(v)
	if err == nil {
		around := listing{Path: v.r.URL.Path, Text: filter.Destination, Choices: []choice{accounts}, Pager: v.pager(found.Next)}
		c.render(v, http.StatusOK, "sellers", "Sellers", listPage[projections.Seller]{around, found.Rows})
	}
	return err
}

func (c *Console) sellersCSV(v *visit) error {
	filter := v.sellerFilter()
	filter.After, filter.Size = "", downloadPage
	const columns = "destination account currency transferred transfers_reversed net paid_out transferring reversing paying_out"
	return downloadPages(c, v, "sellers", columns, func(s *projections.Seller) report.Cells {
		return report.Cells{}.Text("destination", s.Destination).Text("account", string(s.Account)).Text("currency", string(s.Currency)).
			Amount("transferred", s.Transferred, s.Currency).Amount("transfers_reversed", s.TransfersReversed, s.Currency).
			Amount("net", s.Net(), s.Currency).Amount("paid_out", s.PaidOut, s.Currency).Amount("transferring", s.Transferring, s.Currency).
			Amount("reversing", s.Reversing, s.Currency).Amount("paying_out", s.PayingOut, s.Currency)
	}, func() ([]projections.Seller, bool, error) {
		page, err := c.views.Sellers(v.ctx(), filter)
		filter.After = page.Next
		return page.Rows, page.Next != "", err
	})
}
