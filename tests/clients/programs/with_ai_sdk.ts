// A tool loop on the AI SDK, whose OpenAI provider speaks the Responses protocol.

import { text } from "node:stream/consumers";

import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const settings = {
  model: openai("gpt-4o-mini"),
  prompt: await text(process.stdin),
  stopWhen: stepCountIs(5),
  tools: {
    look_up: tool({
      description: "Finds a parcel.",
      inputSchema: z.object({ order_id: z.string() }),
      execute: ({ order_id }) => `${order_id} is in 杭州`,
    }),
  },
};

console.log(process.env.STREAM === "yes" ? await streamText(settings).text : (await generateText(settings)).text);
