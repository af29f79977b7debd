// Pays for an order, then waits for its fulfilment decision.
// Usage: node pay.js [ORDER_ID], with NATS_URL and, under nats.conf, NATS_USER and NATS_PASSWORD.
import { connect } from "@nats-io/transport-node";
import { jetstream } from "@nats-io/jetstream";

const { NATS_URL = "nats://127.0.0.1:4222", NATS_USER: user, NATS_PASSWORD: pass } = process.env;
const order = process.argv[2] ?? `node-${Date.now()}`;
const nc = await connect({ servers: NATS_URL, ...(user && { user, pass, inboxPrefix: `_INBOX.${user}` }) });

async function call(verb, request) {
  const reply = (await nc.request(`ledger.api.${verb}`, JSON.stringify(request), { timeout: 30_000 })).json();
  if (reply.error) throw new Error(`${reply.error.code}: ${reply.error.message}`);
  return reply;
}

try {
  // Sending this again, after a timeout or a crash, returns the same operation.
  const payment = await call("submit", {
    order_id: order, type: "payment", account: "stripe-main",
    amount: 4200, currency: "EUR", payment_method: "pm_card", wait: "20s",
  });
  console.log(`${payment.state}: ${payment.customer_message}`);

  if (payment.state === "succeeded") {
    // A real service keeps this loop running, and ships each decision's id once.
    const { stream, consumer } = await call("subscribe", { feed: "fulfilments", name: "node-example" });
    const fulfilments = await jetstream(nc).consumers.get(stream, consumer);
    for (let message; (message = await fulfilments.next({ expires: 10_000 })); ) {
      const decision = message.json();
      console.log(`ship order ${decision.order_id} (${decision.id})`);
      await message.ackAck();
      if (decision.order_id === order) break;
    }
  }
} finally {
  await nc.close();
}
