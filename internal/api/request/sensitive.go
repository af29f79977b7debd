package request

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// digitGroups is 13 to 19 digits as a person types them, standing apart from other letters and digits.
	digitGroups = regexp.MustCompile(`(?:^|[^0-9A-Za-z])(\d{13,19}|\d{4}[ .-]\d{4}[ .-]\d{4}[ .-]\d{1,4}|\d{4}[ .-]\d{6}[ .-]\d{4,5})(?:$|[^0-9A-Za-z])`)
	// cardRanges are the card networks' prefixes and lengths. They leave alone
	// most numeric ids, such as timestamps and Adyen's stored payment methods.
	cardRanges = regexp.MustCompile(`^(?:4\d{12}|4\d{15}|4\d{18}|2[2-7]\d{14}|3[47]\d{13}|3[0689]\d{12}|3[05689]\d{14,17}|[56]\d{15,18})$`)
	secrets    = regexp.MustCompile(`\b(?:[sr]k_(?:live|test)_|whsec_|(?:pi|seti)_\w+_secret_)\w`)
	separators = strings.NewReplacer(" ", "", "-", "", ".", "")
)

// sensitive says why text must stay out of the log (rule 15), or is empty.
func sensitive(text string) string {
	const shortestCard = 13
	if len(text) < shortestCard {
		return ""
	}
	if secrets.MatchString(text) {
		return "holds what looks like a secret key"
	}
	for rest := text; ; {
		found := digitGroups.FindStringSubmatchIndex(rest)
		if found == nil {
			return ""
		}
		if digits := separators.Replace(rest[found[2]:found[3]]); cardRanges.MatchString(digits) && luhn(digits) {
			return "holds what looks like a card number; send the provider's token instead"
		}
		rest = rest[found[3]:]
	}
}

// isNetworkID reports whether a field holds a number that a card network or a carrier issued, which can pass for a card's.
func isNetworkID(name, text string) bool {
	return slices.Contains([]string{"networkTxReference", "networkPaymentReference", "tracking_number"}, name) &&
		text != "" && strings.Trim(text, "0123456789") == ""
}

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
