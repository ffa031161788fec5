# Small open models on a local OpenAI-compatible server, which needs no key.
providers:
  local: { protocol: openai-chat, base_url: "http://127.0.0.1:8080/v1" }
  local-anthropic: { protocol: anthropic, base_url: "http://127.0.0.1:8080" }

# Illustrative prices, in USD per million tokens: a local model costs nothing to call.
prices:
  local/smollm3-3b: { input: 0.10, output: 0.40 }
  local-anthropic/smollm3-3b: { input: 0.10, output: 0.40 }
  local/granite-3.3-2b: { input: 0.07, output: 0.28 }
  local/smollm2-1.7b: { input: 0.05, output: 0.20 }
