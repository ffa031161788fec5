# A weekly report from meeting notes whose figures conflict: a plan writes the draft, then a critic reads it.
# Recorded from a small local model. The notes are made up, and the prices in _local.yaml are illustrative.
extends: _local.yaml
model: local/smollm3-3b
params: { temperature: 0, max_tokens: 200 }

agent:
  loop: reflect
  system: You write short weekly reports. Where figures conflict, use the later one and say so.
  budget: { rounds: 12, seconds: 30m }
  reflect:
    draft: { loop: plan, plan: { max_steps: 3 } }
    rewrite: tools
    max_rewrites: 1

cases:
  - name: conflicting-figures
    input: |
      Write a weekly report of three sentences from these meeting notes.
      Monday: 120 sign-ups last week. The search page shipped.
      Thursday: Monday's count included test accounts; there were 95 sign-ups. Billing is delayed.
    expect:
      - contains: "95"
      - { contains: search, ignore_case: true }
      - { contains: billing, ignore_case: true }
