// Requests an operation and follows it, or follows one that was requested earlier, even if it has ended.
//
//   node handover.js demo shrink-1 scale store '{"replicas":3}'
//   node handover.js demo shrink-1
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { AckPolicy, jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect, nanos } from "@nats-io/transport-node";
import { CloudEvent } from "cloudevents";

const [namespace, id, verb, target, json = "{}"] = process.argv.slice(2);
if (!id || (verb && !target)) {
  console.error("usage: node handover.js NAMESPACE ID [VERB TARGET [DATA]]");
  process.exit(2);
}
const data = JSON.parse(json);
const { NATS_URL = "nats://127.0.0.1:4222", NATS_CA, NATS_CERT, NATS_KEY, TRACEPARENT } = process.env;

const nats = await connect({
  servers: NATS_URL.split(","),
  tls: NATS_CA && { caFile: NATS_CA, certFile: NATS_CERT, keyFile: NATS_KEY },
});
try {
  if (verb) await request();
  process.exitCode = (await follow()) === "succeeded" ? 0 : 1;
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await nats.close();
}

// Sending the same request under the same id again joins its operation, so this is safe to retry.
async function request() {
  const event = new CloudEvent({
    id,
    source: "examples/javascript",
    type: `dev.handover.request.${verb}.v1`,
    subject: target,
    data,
    ...(TRACEPARENT && { traceparent: TRACEPARENT }),
  });
  await jetstream(nats).publish(`handover.request.${namespace}.${verb}`, event.toString());
}

// Reads the record from its first event, and returns the kind of its last.
async function follow() {
  // A namespace's user may make a consumer for its own subjects, and ask nothing else of JetStream.
  // That rules out the client's check of the account, and its ordered consumers.
  const manager = await jetstreamManager(nats, { checkAPI: false });
  const info = await manager.consumers.add("HANDOVER_PROGRESS", {
    name: randomUUID(), // Whoever knows the name can take the events.
    filter_subject: `handover.progress.${namespace}.${id}`,
    ack_policy: AckPolicy.None,
    inactive_threshold: nanos(60_000),
  });
  const messages = await jetstream(nats).consumers.getConsumerFromInfo(info).consume({ abort_on_missing_resource: true });
  for await (const message of messages) {
    const progress = new CloudEvent(message.json()).data;
    if (verb && progress.request && !isOurs(progress.request)) {
      throw new Error(`${id} belongs to a different request (${progress.message}): use a new id`);
    }
    console.log(`${progress.kind}: ${progress.message}`);
    if (["succeeded", "failed", "rejected", "cancelled"].includes(progress.kind)) return progress.kind;
  }
  throw new Error(`lost the record of ${id}: follow it again`);
}

function isOurs(recorded) {
  const set = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value)); // A record leaves out what is false.
  return recorded.verb === verb && recorded.target === target && isDeepStrictEqual(set(recorded.data), set(data));
}
