package request

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func refund(reference string) []byte {
	return fmt.Appendf(nil, `{"order_id":"A","type":"refund","amount":1,"reference":%q}`, reference)
}

func TestACardNumberInACallersIDIsRefused(t *testing.T) {
	for _, id := range []string{
		"back to card 4242 4242 4242 4242", "4242 4242 4242 4242", "to 5555-5555-5555-4444", "card 4242424242424242",
		"CC: 378282246310005", "sk_live_abcdef123456", "4242-4242-4242-4242", "4242.4242.4242.4242", "4242_4242_4242_4242", "3782-822463-10005",
		"ref4242-4242-4242-4242", "card4242424242424242", "refund_card_4242424242424242", "myCard4242424242424242", "cardNumber=4242424242424242",
		"4242424242424242visa", "CC4242424242424242",
	} {
		_, _, err := Intent(refund(id))
		assert.Equal(t, "reference", refusalOf(t, err).Field, id)

		intent, _, err := Intent(with("A-1042", id))
		assert.Equal(t, "order_id", refusalOf(t, err).Field, id)
		assert.Empty(t, intent.OrderID, "a refusal is recorded with its order id")
	}
}

func TestHonestNumericIDsPass(t *testing.T) {
	for _, format := range []string{
		"400638133104%d", "512345678901234%d", "gift-card-512345678901234%d", "return 400638133104%d", "order-170000000000%d", "order512345678901234%d",
		"japan-512345678901234%d", "abcd5123-4567-4901-834%d-abcdef123456", "51234567-8901-4345-8789-01234567890%d", "0123456789abd1cc512345678901234%d",
	} {
		for last := range 10 { // One of them has a card's check digit.
			id := fmt.Sprintf(format, last)
			_, _, err := Intent(refund(id))
			require.NoError(t, err, id)
			_, _, err = Intent(with("A-1042", id))
			require.NoError(t, err, id)
		}
	}
}

func TestHonestNumbersInProviderParamsPass(t *testing.T) {
	for _, format := range []string{
		`{"telephoneNumber":"+491512345670%d"}`, `{"shipping":{"phone":"491512345670%d"}}`, `{"description":"call +491512345670%d first"}`,
		`{"lineItems":[{"id":"400638133104%d"}]}`, `{"metadata":{"ean":400638133104%d}}`, `{"company":{"siret":"3012345678901%d"}}`,
		`{"additionalData":{"enhancedSchemeData.itemDetailLine1.productCode":"400638133104%d"}}`,
		`{"paymentMethod":{"encryptedCardNumber":"test_411111111111111%d"}}`,
	} {
		for last := range 10 {
			_, _, err := Intent(with("}", `,"provider_params":`+fmt.Sprintf(format, last)+"}"))
			require.NoError(t, err, format)
		}
	}
	require.Equal(t, holdsCard, sensitive("5001 0517 0648 4897"))
	assert.Empty(t, sensitive("pay to DE93 5001 0517 0648 4897 90"))
}

func TestACardNumberIsRefusedWhereverItCouldBePut(t *testing.T) {
	for _, params := range []string{
		`{"telephoneNumber":"4111111111111111"}`, `{"telephoneNumber":"+4111111111111111"}`, `{"lineItems":[{"id":"378282246310005"}]}`,
		`{"description":"4222222222222"}`, `{"metadata":{"card_id":"4222222222222"}}`, `{"metadata":{"number":"30569309025904"}}`,
		`{"paymentMethod":{"encryptedCardNumber":"4111111111111111"}}`, `{"description":"test_4111111111111111"}`,
		`{"description":"pay+with+378282246310005"}`, `{"description":"DE00 4242 4242 4242 4242"}`,
	} {
		_, _, err := Intent(with("}", `,"provider_params":`+params+"}"))
		assert.Contains(t, refusalOf(t, err).Message, "card number", params)
	}
}

func TestProseIsCountedInCharacters(t *testing.T) {
	for length, fits := range map[int]bool{maxProse: true, maxProse + 1: false} {
		f := Read([]byte(`{"reason":"`+strings.Repeat("語", length)+`"}`), "reason")
		f.Prose("reason")
		assert.Equal(t, fits, f.Err() == nil, length)
	}
}
