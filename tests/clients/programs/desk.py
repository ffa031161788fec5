"""An agent whose clients are made at import, and that swallows every error."""

import openai

PROMPT = "Be brief."
client, async_client = openai.OpenAI(max_retries=0), openai.AsyncOpenAI(max_retries=0)
TOOLS = [{"type": "function", "function": {"name": "look_up"}}]


def opening(question: str) -> list:
    return [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]


def answer(question: str) -> str:
    messages = opening(question)
    try:
        while True:
            reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages += [message, {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "在杭州"}]
    except openai.OpenAIError:
        return "sorry"


async def answer_async(question: str) -> str:
    reply = await async_client.chat.completions.create(model="gpt-4o-mini", messages=opening(question))
    return reply.choices[0].message.content
