version: 1

cases: cases.jsonl  # split 50/25/25 into train, dev and test

# All that a patch may change.
harness:
  prompt: [prompt.md]

run:
  command: [python3, ask.py]
  judge: json  # or exact, contains, regex, number, {rubric: TEXT}
  timeout: 120
  # price: {input: 0.4, output: 1.6}  # your model's dollars per million tokens

# budget: {usd: 20}  # needs the price. With none: 10 iterations and 300 rollouts
