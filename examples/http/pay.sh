#!/bin/sh
# Takes a payment and refunds part of it, with curl alone.
#   ledger dev --traffic=false &
#   examples/http/pay.sh A-1042
# With NATS users, set LEDGER_URL and LEDGER_USER=service:PASSWORD.
set -eu
url=${LEDGER_URL:-http://127.0.0.1:12182}
order=${1:-A-1042}

# Every request is safe to repeat, so curl may retry after a timeout, a 429 or a 503.
# The password goes in on standard input, where other users of the machine cannot see it.
ledger() {
	printf '%s\n' "${LEDGER_USER:+user = \"$LEDGER_USER\"}" |
		curl --config - --silent --show-error --fail-with-body --retry 5 --header 'Content-Type: application/json' "$@"
	echo
}

ledger "$url/v1/operations" --data '{"order_id": "'"$order"'", "type": "payment", "account": "stripe-main",
	"amount": 4200, "currency": "EUR", "payment_method": "pm_card", "wait": "30s"}'

ledger "$url/v1/operations" --data '{"order_id": "'"$order"'", "type": "refund", "reference": "return-1", "amount": 1000, "wait": "30s"}'

ledger --get "$url/v1/orders" --data-urlencode "order_id=$order"
