# A shell task over the Anthropic protocol. Recording it needs bash and Landlock; replaying needs neither.
extends: _local.yaml
model: local-anthropic/smollm3-3b
params: { temperature: 0, max_tokens: 100 }

agent:
  system: /no_think Do the task by calling the bash tool. Then answer in a few words.
  budget: { rounds: 4 }

workspace: ../fixtures/todo
tools:
  - builtin: bash

expect:
  - called: bash

cases:
  - name: absent
    input: Create TODO.md with the line "buy milk", unless it already exists.
    expect:
      - { file: TODO.md, contains: buy milk }

  - name: present
    input: Create TODO.md with the line "buy milk", unless it already exists.
    workspace: { files: { TODO.md: "call the bank\n" } }
    expect:
      - unchanged: TODO.md
