package events

// ChangesPayment reports whether the kind is a capture, cancel or refund, each of which acts on a payment.
func (k Kind) ChangesPayment() bool {
	switch k {
	case KindCapture, KindCancel, KindRefund:
		return true
	case KindPayment, KindDispute:
	}
	return false
}
