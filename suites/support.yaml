# Support replies, broken down by tag and graded by a judge, recorded from a small local model.
# The same model judges, so its scores show the mechanism and are no standard of tone.
# The shop is made up, and the prices in _local.yaml are illustrative.
extends: _local.yaml
model: local/smollm2-1.7b
params: { temperature: 0, max_tokens: 60 }

agent:
  system: |
    You answer a bookshop's customers in one polite sentence.
    Books can be returned within 30 days. Delivery takes 3 days and costs $4.
  budget: { seconds: 30m }

expect:
  - name: tone
    judge:
      rubric: The answer is polite.
      model: local/smollm2-1.7b
      # So small a model does not keep to the form by itself, so llama.cpp holds it to a grammar.
      params: { temperature: 0, grammar: 'root ::= "SCORE: " [1-5]' }
      scale: [1, 5]
    at_least: 3

cases:
  - { name: window, tags: [refund, en], input: "How long do I have to return a book?", expect: [{ contains: "30" }] }
  - { name: window-zh, tags: [refund, zh], input: 买的书多少天内可以退？, expect: [{ contains: "30" }] }
  - { name: price, tags: [delivery, en], input: "What does delivery cost?", expect: [{ contains: $4 }] }
  - { name: late, tags: [delivery, en], input: "This is slow! When will my book come?", expect: [{ regex: '\b(3|three)\b' }] }
