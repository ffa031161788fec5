# Recorded from a small local model. The bakery is made up. Its prompt was reworded after the baseline was
# accepted, so this suite fails the gate, and `evalharness blame` says which line did it.
extends: ../../../suites/_local.yaml
model: local/smollm2-1.7b
params: { temperature: 0, max_tokens: 32 }

agent:
  system: { file: bakery.md }

cases:
  - { name: price, input: "How much is a loaf?", expect: [{ contains: "4" }] }
  - { name: address, input: "Where are you?", expect: [{ contains: Mill }] }
  - { name: sunday, input: "When do you open on Sunday?", expect: [{ contains: "9" }] }
  - { name: sunday-zh, input: 周日几点开门？, expect: [{ contains: "9" }] }
