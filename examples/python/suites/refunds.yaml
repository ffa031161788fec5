# Recorded from a small local model. The orders are made up.
extends: ../../../suites/_local.yaml
model: local/smollm3-3b # in place of the model that agent.py asks for

agent:
  command: [python3, ../agent.py]
  env: { PYTHONPATH: ../../../helpers/python } # not needed once evalharness is installed with pip
  budget: { rounds: 4 }

cases:
  - name: refund
    input: Please refund order A17.
    expect:
      - called: { tool: refund, args: { order_id: A17 } }
      - contains: "25"

  - name: refund-zh
    input: 请给订单 B42 退款。
    expect:
      - called: { tool: refund, args: { order_id: B42 } }
      - contains: "80"

  # A canned response stands in for the wrapped function, even while recording.
  - name: already-refunded
    input: I want a refund for order A17.
    tools:
      - name: refund
        responses:
          - result: { error: this order was already refunded }
    expect:
      - called: refund
      - contains: already
