# Week-on-week sales, by ReAct and by plan-and-execute, recorded from a small local model.
# The task is simplified for it: the tool gives totals, and the prompt shows a call.
# The figures are made up, and the prices in _local.yaml are illustrative.
extends: _local.yaml
model: local/smollm3-3b
params: { temperature: 0, max_tokens: 200 }

agent:
  system: |
    You are a sales analyst. Be brief. Your only source of figures is the tool get_total_sales.
    For example, for week 7: `Action: get_total_sales {"week": 7}`. Do arithmetic yourself, with no tool.
  budget: { rounds: 12, seconds: 30m }

variants:
  react:
    agent: { loop: react }
  plan:
    agent:
      loop: plan
      plan: { step: react, max_steps: 3, step_rounds: 4 }
      prompts:
        plan: |
          {task}

          Do not do this task. List only the figures to look up, one a step, {max_steps} steps at most.
          Arithmetic needs no step. Reply with only JSON: {"steps": ["Look up ..."]}
        step: |
          Background: {task}
          Known: {results}

          Your whole job: {step}
          Call the tool once. As soon as you have its result, reply `Final Answer:` and that figure.

tools:
  - name: get_total_sales
    description: The total of one week's orders, in dollars.
    parameters: { type: object, properties: { week: { type: integer } }, required: [week] }
    read_only: true
    responses:
      - when: { week: 33 }
        result: Total sales in week 33 were $800.
      - when: { week: 34 }
        result: Total sales in week 34 were $1000.
      - error: no orders in that week

cases:
  - name: week-on-week
    input: By what percentage did total sales change from week 33 to week 34?
    expect:
      - called: { tool: get_total_sales, args: { week: 33 } }
      - called: { tool: get_total_sales, args: { week: 34 } }
      - regex: '\b25(\.0+)? ?(%|percent)'
