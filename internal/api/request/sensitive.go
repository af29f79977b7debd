package request

import (
	"regexp"
	"strings"
)

const (
	shortestCard = 13
	// longestBarcode is also the longest telephone number without a +. Hardly any card's number is as short.
	longestBarcode   = 14
	longestTelephone = 15

	holdsCard   = "holds what looks like a card number; send the provider's token instead"
	holdsSecret = "holds what looks like a secret key"

	cardWord = `(?:(?:credit|debit|master)?card|cc|pan|visa|amex|(?:kredit)?karte|carte|tarjeta)`
)

var (
	// digitGroups is 13 to 19 digits as a person types them, standing apart from other letters and digits.
	digitGroups = regexp.MustCompile(`(?:^|[^0-9A-Za-z])(\d{13,19}|\d{4}[ .-]\d{4}[ .-]\d{4}[ .-]\d{1,4}|\d{4}[ .-]\d{6}[ .-]\d{4,5})(?:$|[^0-9A-Za-z])`)
	// cardRanges are the card networks' prefixes and lengths. They leave alone
	// most numeric ids, such as timestamps and providers' stored payment methods.
	cardRanges = regexp.MustCompile(`^(?:4\d{12}|4\d{15}|4\d{18}|2[2-7]\d{14}|3[47]\d{13}|3[0689]\d{12}|3[05689]\d{14,17}|[56]\d{15,18})$`)
	secrets    = regexp.MustCompile(`\b(?:[sr]k_(?:live|test)_|whsec_|(?:pi|seti)_\w+_secret_)\w`)
	separators = strings.NewReplacer(" ", "", "-", "", ".", "")

	telephonePrefix = regexp.MustCompile(`(?:^|[^0-9A-Za-z])\+$`)
	printedIBANs    = regexp.MustCompile(`\b[A-Z]{2}\d{2}(?: [A-Z0-9]{4}){2,7}(?: \d{1,3})?\b`)
	cardWords       = regexp.MustCompile(`(?i)(?:^|[^a-z])` + cardWord + `(?:$|[^a-z])`)
	labelBefore     = regexp.MustCompile(`(?i)(?:^|[^a-z])` + cardWord + `\W*(?:no|nr|num|number)?\W*$`)
	labelAfter      = regexp.MustCompile(`(?i)^\W*` + cardWord + `(?:$|[^a-z])`)
	giftCard        = regexp.MustCompile(`(?i)gift\W*card\W*(?:no|nr|num|number)?\W*$`)
	// wordStarts and wordEnds find the joints in an id such as myCard4242.
	wordStarts = regexp.MustCompile(`([\da-z])([A-Z])|(\d)([a-z])`)
	wordEnds   = regexp.MustCompile(`([A-Za-z])(\d)`)
	// randomIDs are UUIDs and digests, whose digits can fall into any shape.
	randomIDs = regexp.MustCompile(`(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}`)
	// numberNames are the fields whose honest value is a number: a telephone's, a product's, a company's.
	numberNames = regexp.MustCompile(`(?i)(?:phone|mobile|fax|id|sku|upc|ean|gtin|isbn|code|reference|siret|[a-z_.]number)$`)
	// issuedNames hold a card network's or a carrier's number, which can be as long as a card's.
	issuedNames = regexp.MustCompile(`(?:networkTxReference|networkPaymentReference|tracking_number)$`)
	testCard    = regexp.MustCompile(`^test_\d+$`)
)

// sensitive says why text must stay out of the log (rule 15), or is empty.
func sensitive(text string) string {
	switch {
	case hasSecret(text):
		return holdsSecret
	case hasCardsDigits(text) && len(cardNumbers(text)) > 0:
		return holdsCard
	}
	return ""
}

// sensitiveInID is sensitive for a caller's own id. One numeric id in ten has a card's
// check digit, so a number is refused only if it is written in groups or called a card's.
func sensitiveInID(text string) string {
	if hasSecret(text) {
		return holdsSecret
	}
	if !hasCardsDigits(text) {
		return ""
	}
	plain := randomIDs.ReplaceAllString(strings.ReplaceAll(withoutIBANs(text), "_", "-"), "id")
	words := wordEnds.ReplaceAllString(wordStarts.ReplaceAllString(plain, "$1$3 $2$4"), "$1 $2")
	spoken := strings.Contains(text, " ") && cardWords.MatchString(text)
	for _, number := range cardNumbers(words) {
		before, after, _ := strings.Cut(words, number)
		labelled := labelBefore.MatchString(before) && !giftCard.MatchString(before) || labelAfter.MatchString(after)
		if spoken || labelled || !allDigits(number) {
			return holdsCard
		}
	}
	return ""
}

// sensitiveIn is sensitive for the value of a provider's field, whose name says what belongs there.
func sensitiveIn(name, text string) string {
	switch {
	case allDigits(text) && issuedNames.MatchString(name):
	case allDigits(text) && len(text) <= longestBarcode && numberNames.MatchString(name) && !strings.Contains(strings.ToLower(name), "card"):
	case strings.HasPrefix(name, "encrypted") && testCard.MatchString(text): // An adapter refuses this form on a live account.
	default:
		return sensitive(text)
	}
	return ""
}

// hasSecret spares most texts the pattern, which is slow.
func hasSecret(text string) bool {
	return len(text) >= shortestCard && (strings.Contains(text, "k_") || strings.Contains(text, "sec")) && secrets.MatchString(text)
}

// hasCardsDigits reports whether a text has enough digits, anywhere, for a card's number.
func hasCardsDigits(text string) bool {
	digits := 0
	for i := range len(text) {
		if '0' <= text[i] && text[i] <= '9' {
			digits++
		}
	}
	return digits >= shortestCard
}

func withoutIBANs(text string) string {
	return printedIBANs.ReplaceAllStringFunc(text, func(iban string) string {
		if isIBAN(separators.Replace(iban)) {
			return ""
		}
		return iban
	})
}

// cardNumbers returns what passes for a card's number, as it is written.
func cardNumbers(text string) []string {
	text = withoutIBANs(text)
	var numbers []string
	for {
		found := digitGroups.FindStringSubmatchIndex(text)
		if found == nil {
			return numbers
		}
		before, number := text[max(0, found[2]-2):found[2]], text[found[2]:found[3]]
		digits := separators.Replace(number)
		telephone := len(digits) <= longestTelephone && telephonePrefix.MatchString(before)
		if !telephone && cardRanges.MatchString(digits) && luhn(digits) {
			numbers = append(numbers, number)
		}
		text = text[found[3]:]
	}
}

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func luhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			digit = digit*2%10 + digit*2/10
		}
		sum += digit
	}
	return sum%10 == 0
}

// isIBAN checks the check digits of capital letters and digits.
func isIBAN(text string) bool {
	remainder := 0
	for _, c := range text[4:] + text[:4] {
		if c <= '9' {
			remainder = (remainder*10 + int(c-'0')) % 97
		} else {
			remainder = (remainder*100 + int(c-'A') + 10) % 97
		}
	}
	return remainder == 1
}
