# Recorded from a small local model. The products are made up.
extends: ../../../suites/_local.yaml
model: local/smollm3-3b # in place of the model that agent.ts asks for

agent:
  command: [node, --import, tsx, ../agent.ts]
  io: jsonl
  budget: { rounds: 6 }

cases:
  - name: count
    input: How many units of M3 are in stock?
    expect:
      - called: { tool: count_stock, args: { sku: M3 } }
      - contains: "45"

  # The model makes up its second answer, and the baseline holds that failure.
  - name: follow-up
    turns:
      - input: How many units of K7 are in stock?
        expect:
          - contains: "12"
      - input: Now count the stock of M3.
        expect:
          - called: { tool: count_stock, args: { sku: M3 } }
          - contains: "45"
