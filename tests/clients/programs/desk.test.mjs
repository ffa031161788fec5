import "evalharness/vitest";

import OpenAI from "openai";
import { beforeAll, describe, expect, test } from "vitest";

const client = new OpenAI({ maxRetries: 0 });

/** It swallows every error. */
async function answer(question) {
  const tools = [{ type: "function", function: { name: "look_up" } }];
  const messages = [
    { role: "system", content: "Be brief." },
    { role: "user", content: question },
  ];
  try {
    for (;;) {
      const [{ message }] = (await client.chat.completions.create({ model: "gpt-4o-mini", messages, tools })).choices;
      if (!message.tool_calls) return message.content;
      messages.push(message, { role: "tool", tool_call_id: message.tool_calls[0].id, content: "在杭州" });
    }
  } catch {
    return "sorry";
  }
}

beforeAll(async () => void (await answer("hello")));

test("parcel", async ({ trace }) => {
  await answer("parcel");
  await trace.expect("no_loops", { called: "look_up" }, { contains: "杭州" });
  expect([await trace.tokens(), (await trace.toolCalls())[0].result]).toEqual([220, "在杭州"]);
  await expect(trace.expect({ contains: "北京" })).rejects.toThrow("expected");
});

describe.concurrent("cities", () => {
  test.each(["北京", "Oslo"])("asks", async (city) => void (await answer(city)));
});

test.fails("expected to fail", async () => expect(await answer("b")).toBe("c"));
