// One queue's rules: size aside, everything that Service Bus does to a message between send and settle.
const { randomBytes } = require("node:crypto");

class Queue {
  // Without `rules.timeToLive` and the rest, it is a dead-letter queue: nothing expires or moves on.
  constructor(rules, deadLetters) {
    this.rules = rules;
    this.deadLetters = deadLetters;
    this.sequence = 0;
    this.clear();
  }

  clear() {
    this.messages = new Set();
    this.recentIds = new Map();
  }

  add(sections, id, due = 0) {
    const now = Date.now();
    if (id !== undefined && now - this.recentIds.get(id) < this.rules.duplicateWindow) return;
    this.recentIds.set(id, now);
    this.messages.add({ sections, sequence: ++this.sequence, due: Math.max(due, now), failures: 0 });
  }

  peek(from, count) {
    return [...this.messages].filter((message) => message.sequence >= from).slice(0, count);
  }

  lockNext() {
    for (const message of this.messages) {
      if (message.lock || message.due > Date.now()) continue;
      message.lock = { token: randomBytes(16), until: Date.now() + this.rules.lock };
      return message;
    }
  }

  lockedBy(token) {
    for (const message of this.messages) if (message.lock?.token.equals(token)) return message;
  }

  complete(message) {
    this.messages.delete(message);
  }

  release(message) {
    message.lock = undefined;
  }

  abandon(message) {
    this.release(message);
    if (++message.failures >= this.rules.deliveryLimit) this.deadLetter(message, "MaxDeliveryCountExceeded");
  }

  deadLetter(message, reason, description) {
    this.messages.delete(message);
    const notes = { DeadLetterReason: reason, DeadLetterErrorDescription: description };
    this.deadLetters.messages.add({ ...message, lock: undefined, sequence: ++this.deadLetters.sequence, notes });
  }

  expire() {
    const now = Date.now();
    for (const message of this.messages) {
      if (message.lock?.until <= now) this.abandon(message);
      else if (!message.lock && now - message.due > this.rules.timeToLive) {
        this.deadLetter(message, "TTLExpiredException");
      }
    }
  }

  // Has the effect of that much time passing, while the clock stays in step with the client's.
  age(milliseconds) {
    for (const [id, sent] of this.recentIds) this.recentIds.set(id, sent - milliseconds);
    for (const message of this.messages) {
      message.due -= milliseconds;
      if (message.lock) message.lock.until -= milliseconds;
    }
  }
}

module.exports = { Queue };
