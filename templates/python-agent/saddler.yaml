version: 1

cases: cases.csv  # split 50/25/25 into train, dev and test

# All that a patch may change.
harness:
  prompt: [prompts/*.md]
  tool: [tools/*.py]
  middleware: [agent.py]

run:
  function: agent:answer
  capture: proxy  # records each model call and tool call, with its cost
  judge: number
  timeout: 120
  # price: {input: 0.4, output: 1.6}  # dollars per million tokens, if no list price is known

verify:
  - [python3, -c, import agent; agent.load_tools()]

# budget: {usd: 20}  # With none: 10 iterations and 300 rollouts
