# Merges two notes with the built-in file tools.
extends: _local.yaml
model: local/smollm3-3b
params: { temperature: 0, max_tokens: 120 }

agent:
  system: /no_think Use the tools. Read each file before you write.
  budget: { rounds: 5 }

workspace: ../fixtures/notes
tools:
  - builtin: read_file
  - builtin: write_file

cases:
  - name: merge
    input: Read a.txt and b.txt, then write both texts to summary.txt.
    expect:
      - { file: summary.txt, contains: Friday }
      - { file: summary.txt, contains: "900" }
      - unchanged: a.txt
      - unchanged: b.txt
