# Week-on-week sales, by ReAct and by plan-and-execute, recorded from a small local model.
# The orders are made up, and the prices in _local.yaml are illustrative.
extends: _local.yaml
model: local/smollm3-3b
params: { temperature: 0, max_tokens: 200 }

agent:
  system: You are a sales analyst. Be brief.
  budget: { rounds: 9, seconds: 30m }

variants:
  react:
    agent: { loop: react }
  plan:
    agent: { loop: plan, plan: { step: react, max_steps: 3, step_rounds: 3 } }

tools:
  - name: orders
    description: The rows of the orders table for one week.
    parameters: { type: object, properties: { week: { type: integer } }, required: [week] }
    read_only: true
    responses:
      - when: { week: 33 }
        result: "order,usd\nA1,300\nA2,500"
      - when: { week: 34 }
        result: "order,usd\nB1,400\nB2,600"
      - error: no orders in that week

cases:
  - name: week-on-week
    input: By what percentage did total sales change from week 33 to week 34?
    expect:
      - called: { tool: orders, args: { week: 33 } }
      - called: { tool: orders, args: { week: 34 } }
      - regex: '\b25(\.0+)? ?(%|percent)'
