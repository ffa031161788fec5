interactions:
- request:
    method: POST
    uri: https://llm.example/v1/chat/completions
    body: '{"model": "gpt-4o-mini", "messages": [{"role": "system", "content": "You track parcels."}, {"role": "user", "content": "包裹 P7 在哪里?"}], "tools": [{"type": "function", "function": {"name": "locate", "description": "Finds a parcel", "parameters": {"type": "object", "properties": {"id": {"type": "string"}}}}}]}'
  response:
    status: { code: 200 }
    headers: { content-type: [application/json] }
    body:
      string: '{"id": "r0", "model": "gpt-4o-mini", "choices": [{"message": {"role": "assistant", "content": null, "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "locate", "arguments": "{\"id\":\"P7\"}"}}]}, "finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}'
- request:
    method: POST
    uri: https://llm.example/v1/chat/completions
    body: '{"model": "gpt-4o-mini", "messages": [{"role": "system", "content": "You track parcels."}, {"role": "user", "content": "包裹 P7 在哪里?"}, {"role": "assistant", "content": null, "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "locate", "arguments": "{\"id\":\"P7\"}"}}]}, {"role": "tool", "tool_call_id": "c1", "content": "Wuhan depot"}], "tools": [{"type": "function", "function": {"name": "locate", "description": "Finds a parcel", "parameters": {"type": "object", "properties": {"id": {"type": "string"}}}}}]}'
  response:
    status: { code: 200 }
    headers: { content-type: [application/json] }
    body:
      string: !!binary H4sIAAAAAAACA0WNsQ7CMAxEfyXyTBEViIE/4AsYEKqi1rQWjR3F7hTl30k6wHZ373SXgSa4OUg9HBwEmXBtdo7WXaQLxNTycREaUSt5Zgio6mesJkOStQnwqqTm2fa2sGGVNb+bI3XE7rEtno9QKn7XUV2GhF6FW0lNIpRXRdtvOCYJ0QaTD3L77c+nfTnEFY2E/+Rayhfo+NTPxQAAAA==
version: 1
