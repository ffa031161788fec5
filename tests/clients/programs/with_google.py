"""A tool loop on Google's SDK, which runs the function by itself."""

import os
import sys

from google import genai
from google.genai import types


def look_up(order_id: str) -> str:
    """Finds a parcel."""
    return f"{order_id} is in 杭州"


client = genai.Client()
chat = client.chats.create(model="gemini-2.5-flash", config=types.GenerateContentConfig(tools=[look_up]))
if os.environ.get("STREAM") == "yes":
    print("".join(chunk.text or "" for chunk in chat.send_message_stream(sys.stdin.read())))
else:
    print(chat.send_message(sys.stdin.read()).text)
