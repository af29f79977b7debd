package events

// ChangesPayment reports whether the kind is a capture, cancel or refund, each of which acts on a payment.
func (k Kind) ChangesPayment() bool {
	switch k {
	case KindCapture, KindCancel, KindRefund:
		return true
	case KindPayment, KindDispute, KindTransfer, KindTransferReversal, KindPayout:
	}
	return false
}

// IsMoneyOut reports whether the kind is a transfer, its reversal or a payout.
func (k Kind) IsMoneyOut() bool {
	return k == KindTransfer || k == KindTransferReversal || k == KindPayout
}
