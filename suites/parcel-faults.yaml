# How the assistant copes when a tenth of its lookups time out.
extends: _local.yaml
model: local/smollm3-3b
params: { temperature: 0, max_tokens: 60 }
trials: 20

agent:
  system: /no_think Use the tool, and retry if it fails. Answer with the city only.
  budget: { rounds: 4 }

tools:
  - name: track
    description: Find a parcel.
    parameters: { type: object, properties: { id: { type: string } }, required: [id] }
    responses: [{ result: { city: Hangzhou } }]
    faults: { timeout: 10% }

cases:
  - name: lookup
    input: Track parcel A7.
    expect:
      - contains: Hangzhou
