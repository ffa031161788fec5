// A stock clerk on the OpenAI SDK, run as a worker: it starts once and answers turn after turn.

import OpenAI from "openai";

import { serve, tool } from "../../helpers/typescript/evalharness.js";

type Message = OpenAI.ChatCompletionMessageParam;

const SYSTEM = "You are a stock clerk. Use the tool to count stock. Answer in one sentence.";
const TOOLS: OpenAI.ChatCompletionTool[] = [
  {
    type: "function",
    function: {
      name: "count_stock",
      description: "Count the units of a product in stock.",
      parameters: { type: "object", properties: { sku: { type: "string" } }, required: ["sku"] },
    },
  },
];
const STOCK = new Map([
  ["K7", 12],
  ["M3", 45],
]);

const client = new OpenAI();
const countStock = tool("count_stock", ({ sku }: { sku: string }) => ({ sku, units: STOCK.get(sku) ?? 0 }));

await serve<Message>(async ({ input, history }) => {
  const messages: Message[] = [{ role: "system", content: SYSTEM }, ...history, { role: "user", content: input }];
  for (;;) {
    const reply = await client.chat.completions.create({
      model: "gpt-4o-mini",
      messages,
      tools: TOOLS,
      temperature: 0,
      max_completion_tokens: 96,
    });
    const message = reply.choices[0]?.message;
    const calls = message?.tool_calls?.filter((call) => call.type === "function") ?? [];
    if (!message || calls.length === 0) return message?.content;
    messages.push(message);
    for (const call of calls) {
      const result = countStock(JSON.parse(call.function.arguments) as { sku: string });
      messages.push({ role: "tool", tool_call_id: call.id, content: JSON.stringify(result) });
    }
  }
});
