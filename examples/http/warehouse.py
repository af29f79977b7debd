"""Receives pushed fulfilments, with Python's standard library alone.

    export WAREHOUSE_SECRET="whsec_$(openssl rand -base64 32)"
    python3 examples/http/warehouse.py 9000

The ledger's settings then need:

    [subscribers.warehouse]
    feed = "fulfilments"
    url = "http://127.0.0.1:9000/"
    secrets = ["${WAREHOUSE_SECRET}"]
"""

import base64
import hmac
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

KEY = base64.b64decode(os.environ["WAREHOUSE_SECRET"].removeprefix("whsec_"))

# A fulfilment can come twice. A real warehouse stores its id with the shipment, in one transaction.
shipped = set()


def is_signed(headers, body):
    """Verifies a delivery by the Standard Webhooks scheme."""
    sent = headers.get("webhook-timestamp", "")
    if not sent.isdecimal() or abs(time.time() - int(sent)) > 300:
        return False
    signed = f"{headers.get('webhook-id')}.{sent}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256"))
    return any(hmac.compare_digest(expected, given) for given in headers.get("webhook-signature", "").encode().split())


class Warehouse(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self):
        length = self.headers.get("Content-Length", "")
        body = self.rfile.read(min(int(length), 1 << 20)) if length.isdecimal() else b""
        if not is_signed(self.headers, body):
            self.send_error(401)
            return
        fulfilment = json.loads(body)
        if fulfilment["id"] not in shipped:
            shipped.add(fulfilment["id"])
            print("ship order", fulfilment["order_id"], flush=True)
        # Answer only once the work is safe: anything but a 2xx brings the notice back.
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 9000), Warehouse)
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
