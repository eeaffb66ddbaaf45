version: 1

cases: cases.csv  # split 50/25/25 into train, dev and test

# All that a patch may change.
harness:
  prompt: [prompts/*.md]
  tool: [tools/*.py]
  middleware: [agent.py]

run:
  command: [python3, agent.py]
  judge: number
  timeout: 120
  # price: {input: 0.4, output: 1.6}  # your model's dollars per million tokens

verify:
  - [python3, -c, import agent; agent.load_tools()]

# budget: {usd: 20}  # needs the price. With none: 10 iterations and 300 rollouts
