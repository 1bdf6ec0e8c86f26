// Usage: node client.js SCENARIO PORT USER PASSWORD QUEUE. Prints the scenario's result as JSON.
"use strict";
const { once } = require("node:events");
const rhea = require("rhea");

const [scenario, port, username, password, queue] = process.argv.slice(2);
const connection = rhea.connect({ host: "127.0.0.1", port: Number(port), username, password, reconnect: false });

const scenarios = {
  async send() {
    const messages = [
      { body: "ä 🙂", application_properties: { k: "v" }, durable: true },
      { body: { name: "n", count: 1 } },
      { body: rhea.message.data_section(Buffer.alloc(200000, 7)) },
      ...Array.from({ length: 1500 }, (_, number) => ({ body: String(number) })),
    ];
    const sender = connection.open_sender(queue);
    let accepted = 0;
    const done = new Promise((resolve) => sender.on("accepted", () => ++accepted === messages.length && resolve()));
    for (const message of messages) {
      if (!sender.sendable()) await once(sender, "sendable");
      sender.send(message);
    }
    await done;
    return { accepted };
  },

  // Gives each text back once, in the way that it names, and ends when a drain finds nothing.
  async receive() {
    const source = { address: queue, filter: rhea.filter.selector("wanted = TRUE") };
    const receiver = connection.open_receiver({ source, credit_window: 0, autoaccept: false });
    const seen = [];
    while (seen.length < 5) {
      receiver.add_credit(1);
      const [{ message, delivery }] = await once(receiver, "message");
      const again = seen.some(([body]) => body === message.body);
      seen.push([message.body, message.delivery_count || 0]);
      if (message.body === "release" && !again) delivery.release();
      else if (message.body === "modify" && !again) delivery.modified({ delivery_failed: true });
      else delivery.accept();
      await new Promise(setImmediate); // so that the outcome goes out ahead of the next credit
    }
    receiver.on("message", ({ message }) => seen.push([message.body, "unexpected"]));
    receiver.add_credit(5);
    receiver.drain_credit();
    await once(receiver, "receiver_drained");
    return seen;
  },

  async request() {
    const receiver = connection.open_receiver({ source: { dynamic: true } });
    await once(receiver, "receiver_open");
    connection.send({ to: queue, body: "ping", message_id: "r1", reply_to: receiver.source.address });
    const [{ message }] = await once(receiver, "message");
    return { body: message.body, correlation_id: message.correlation_id };
  },
};

scenarios[scenario]().then(async (result) => {
  connection.close();
  await once(connection, "connection_close");
  process.stdout.write(JSON.stringify(result), () => process.exit());
});
