"""Takes a payment over HTTP, with Python's standard library alone.

    ledger dev --traffic=false &
    python3 examples/http/pay.py A-1042

With NATS users, set LEDGER_URL and LEDGER_USER=service:PASSWORD.
"""

import base64
import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.parse
import urllib.request

URL = os.environ.get("LEDGER_URL", "http://127.0.0.1:12182")


class Refused(Exception):
    """The ledger said no, and would say so again. Nothing was recorded."""

    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")
        self.code, self.field = error["code"], error.get("field")


def call(path, body=None, tries=8):
    """Sends a request until it is answered. Repeating one never repeats its effect."""
    headers = {"Content-Type": "application/json"}
    if user := os.environ.get("LEDGER_USER"):
        headers["Authorization"] = "Basic " + base64.b64encode(user.encode()).decode()
    data = None if body is None else json.dumps(body).encode()
    for attempt in range(tries):
        try:
            with urllib.request.urlopen(urllib.request.Request(URL + path, data, headers), timeout=70) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            if error.code != 429 and error.code < 500:
                raise Refused(json.load(error)["error"]) from None
            problem = error
        except (OSError, http.client.HTTPException) as error:
            problem = error
        time.sleep(min(2**attempt, 10))
    # It may have been recorded, so this is no failed payment: send the same request later.
    raise problem


def main(order_id):
    payment = call("/v1/operations", {
        "order_id": order_id, "type": "payment", "account": "stripe-main",
        "amount": 4200, "currency": "EUR", "payment_method": "pm_card", "wait": "30s",
    })
    print(f"{payment['state']}: {payment['customer_message']}")
    order = call("/v1/orders?" + urllib.parse.urlencode({"order_id": order_id}))
    print("captured", order["totals"]["captured"], order["totals"]["currency"])


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "A-1042")
