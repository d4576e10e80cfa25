// A stand-in for Service Bus that speaks enough AMQP for the real SDK. It checks no key or token.
// Its argument is the queues' rules as JSON. It prints its port, then answers one command a line.
const readline = require("node:readline");
const rhea = require("rhea");
const { Queue } = require("./queue");
const { split, unbatch, join } = require("./sections");

const BATCH_FORMAT = 0x80013700;
const PEEK_PAGE = 32; // Shorter than clients ask for, as the real broker's pages can be.
const MAX_NOTE_LENGTH = 4096;
const DEAD = "/$deadletterqueue";

const { names, maxBytes, ...rules } = JSON.parse(process.argv[2]);
const { types, message: codec } = rhea;
const queues = new Map();
for (const name of names) {
  queues.set(name + DEAD, new Queue({ lock: rules.lock }));
  queues.set(name, new Queue(rules, queues.get(name + DEAD)));
}
const consumers = new Set();
const sockets = new Set();
let [opened, refusal] = [0, undefined];

// rhea hands over decoded messages only.
const decode = codec.decode;
codec.decode = (bytes) => Object.assign(decode(bytes), { bytes });

const pathOf = (address) => address.toLowerCase().replace(/^amqps?:\/\/[^/]+\//, "");
const queueAt = (address) => queues.get(pathOf(address).replace("/$management", ""));
const isControl = (address) => /\$(cbs|management)$/.test(address);
const accepted = () => codec.accepted().described();
// The SDK waits for ever on an error that lacks any of the three fields.
const errorOf = (condition) => ({ condition, description: condition, info: {} });
const rejected = (condition) => codec.rejected({ error: errorOf(condition) }).described();

function attach(link, address) {
  link.set_source({ address: link.source?.address });
  link.set_target({ address: link.target?.address });
  Object.assign(link.local.attach, {
    snd_settle_mode: link.is_sender() && isControl(address) ? 1 : link.snd_settle_mode,
    rcv_settle_mode: link.rcv_settle_mode,
    max_message_size: maxBytes,
  });
  if (isControl(address)) return;
  const condition = refusal ?? (queueAt(address) ? undefined : "amqp:not-found");
  if (condition) {
    link.local.attach.source = link.local.attach.target = null;
    link.close(errorOf(condition));
  } else if (link.is_sender()) consumers.add(Object.assign(link, { queue: queueAt(address), handed: 0 }));
}

function enqueue(queue, message, format) {
  if ((format ? message : message.bytes).length > maxBytes) return rejected("amqp:link:message-size-exceeded");
  for (const each of format === BATCH_FORMAT ? unbatch(message).map(codec.decode) : [message]) {
    const due = each.message_annotations?.["x-opt-scheduled-enqueue-time"];
    queue.add(split(each.bytes), each.message_id?.toString(), due?.getTime());
  }
  return accepted();
}

function manage(queue, { application_properties: { operation }, body }) {
  if (operation === "com.microsoft:peek-message") {
    const page = queue.peek(body["from-sequence-number"], Math.min(body["message-count"], PEEK_PAGE));
    return [page.length ? 200 : 204, { messages: page.map((message) => ({ message: join(message) })) }];
  }
  // The SDK settles this way after its link has broken, and a lock does not outlive its link.
  if (operation === "com.microsoft:update-disposition") return [410, null, "com.microsoft:message-lock-lost"];
  return [501, null, "amqp:not-implemented"];
}

function reply(session, address, request) {
  const [status, body, errorCondition] = address === "$cbs" ? [202] : manage(queueAt(address), request);
  const code = types.wrap_int(status);
  const properties = address === "$cbs" ? { "status-code": code } : { statusCode: code, errorCondition };
  session
    .find_sender((link) => link.source?.address === address)
    .send({ correlation_id: types.wrap_uuid(request.message_id), application_properties: properties, body });
}

function settle(outcome, { sender: { queue }, delivery }) {
  if (!queue) return;
  const message = queue.lockedBy(delivery.tag);
  const { DeadLetterReason: reason, DeadLetterErrorDescription: text } = delivery.remote_state.error?.info ?? {};
  let state = codec[outcome]().described();
  if (!message) state = rejected("com.microsoft:message-lock-lost");
  else if (outcome === "accepted") queue.complete(message);
  else if (outcome === "released") queue.release(message);
  else if (outcome === "modified") queue.abandon(message);
  else if (!queue.deadLetters) state = rejected("amqp:not-allowed");
  else if ([reason, text].some((it) => it?.length > MAX_NOTE_LENGTH)) state = rejected("com.microsoft:argument-error");
  else queue.deadLetter(message, reason, text);
  delivery.update(true, state);
  delivery.remote_settled = true; // Or rhea waits for a confirmation of the confirmation, and fills up.
  deliver();
}

function deliver() {
  for (const link of consumers) {
    if (link.is_closed() || link.connection.socket.destroyed) consumers.delete(link);
    // rhea spends credit only as it writes, which is later.
    while (consumers.has(link) && link.is_open() && link.handed < link.delivery_count + link.credit) {
      const message = link.queue.lockNext();
      if (!message) break;
      link.send(join(message), message.lock.token, 0);
      link.handed++;
    }
  }
}

function tick() {
  queues.forEach((queue) => queue.expire());
  deliver();
}

const container = rhea.create_container({ autoaccept: false, treat_modified_as_released: false });
container.sasl_server_mechanisms.enable_anonymous();
container.on("receiver_open", ({ receiver }) => attach(receiver, receiver.target.address));
container.on("sender_open", ({ sender }) => attach(sender, sender.source.address));
container.on("sendable", deliver);
container.on("disconnected", () => {});
container.on("protocol_error", (error) => {
  // On its way out, the SDK detaches management links from a session that it has already ended.
  if (!error.message.startsWith("detach received on invalid channel")) console.error(error);
});
container.on("message", ({ receiver, session, message, delivery, format }) => {
  const { address } = receiver.target;
  if (isControl(address)) reply(session, address, message);
  delivery.update(true, isControl(address) ? accepted() : enqueue(queueAt(address), message, format));
  deliver();
});
for (const outcome of ["accepted", "released", "modified", "rejected"]) {
  container.on(outcome, (context) => settle(outcome, context));
}

const commands = {
  reset() {
    queues.forEach((queue) => queue.clear());
    [opened, refusal] = [0, undefined];
  },
  age: (milliseconds) => queues.forEach((queue) => queue.age(milliseconds)),
  disconnect: () => sockets.forEach((socket) => socket.destroy()),
  refuse: (condition) => void (refusal = condition ?? undefined),
  opened: () => opened,
};

const server = container.listen({ host: "127.0.0.1", port: 0 });
server.on("listening", () => console.log(server.address().port));
server.on("connection", (socket) => {
  opened++;
  sockets.add(socket.setNoDelay().on("close", () => sockets.delete(socket)));
});
setInterval(tick, 50);
readline
  .createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", (line) => {
    const [name, argument] = JSON.parse(line);
    const answer = commands[name](argument);
    tick();
    console.log(JSON.stringify(answer ?? null));
  });
