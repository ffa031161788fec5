agent:
  command: [python3, ../agent.py]

cases:
  - name: late-parcel
    input: My parcel is late.
    expect:
      - called: { tool: assign, args: { team: shipping } }
  - name: invoice
    input: My invoice is wrong.
    expect:
      - called: { tool: assign, args: { team: billing } }
  - name: stolen-card
    input: My card was stolen.
    expect:
      - called: { tool: assign, args: { team: security } }

# The example was recorded from a small local model, at a made-up price. Your own suite needs none of this.
model: local/smollm2-1.7b
providers:
  local: { protocol: openai-chat, base_url: "http://127.0.0.1:8080/v1" }
prices:
  local/smollm2-1.7b: { input: 0.05, output: 0.20 }
