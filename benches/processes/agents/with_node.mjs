// The workload's agent on the OpenAI SDK for Node: a question on stdin, the answer on stdout.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

import OpenAI from "openai";

const { model, system, tools } = JSON.parse(readFileSync("workload.json", "utf8"));

function toolResult(name, key) {
  const ref = (id) => createHash("sha256").update(`${name}:${key}:${id}`).digest("hex").slice(0, 24);
  return JSON.stringify({ key, rows: Array.from({ length: 15 }, (_, id) => ({ id, status: "shipped", ref: ref(id) })) });
}

const client = new OpenAI();
const messages = [
  { role: "system", content: system },
  { role: "user", content: readFileSync(0, "utf8") },
];
for (;;) {
  const [{ message }] = (await client.chat.completions.create({ model, messages, tools })).choices;
  if (!message.tool_calls) {
    console.log(message.content);
    break;
  }
  messages.push(message);
  for (const { id, function: call } of message.tool_calls) {
    messages.push({ role: "tool", tool_call_id: id, content: toolResult(call.name, JSON.parse(call.arguments).key) });
  }
}
