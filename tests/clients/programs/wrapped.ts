// A worker whose input names the wrapped tool to call. The model is told how the call went.

import { appendFileSync } from "node:fs";
import { appendFile } from "node:fs/promises";

import { serve, tool } from "../../../helpers/typescript/evalharness.js";

const refund = tool("refund", ({ order }: { order: string }) => {
  appendFileSync("ledger", `refund ${order}\n`);
  return { order, day: "2026-08-24" };
});

const notify = tool("notify", async ({ order }: { order: string }) => {
  await appendFile("ledger", `notify ${order}\n`);
  return "42";
});

const charge = tool("charge", async ({ order }: { order: string }) => {
  await appendFile("ledger", `charge ${order}\n`);
  throw new RangeError("no funds (51)");
});

async function use([name, order = ""]: string[]): Promise<string> {
  if (name === "refund") return refund({ order }).day;
  if (name === "notify") return notify({ order }).then((result) => JSON.stringify(result));
  return charge({ order }).catch((error: unknown) => {
    if (error instanceof RangeError) return `declined: ${error.message}`;
    throw error;
  });
}

await serve(async ({ input }) => {
  process.stdout.write("a stray print");
  const response = await fetch(`${process.env.SCRIPTED_BASE_URL ?? ""}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model: "small", messages: [{ role: "user", content: await use(input.split(" ")) }] }),
  });
  const reply = (await response.json()) as { choices: [{ message: { content: string } }] };
  return reply.choices[0].message.content;
});
