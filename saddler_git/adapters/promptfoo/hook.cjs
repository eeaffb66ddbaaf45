// A promptfoo extension that holds back every step (a test on one prompt and one provider) until
// its number arrives on standard input. It first lists the steps in steps.json, beside this file.
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");

const SETTLE_MS = 50;
const steps = [];
const releases = [];
let sawLast = false;
let timer;

function plain(key, value) {
  if (key === "provider" || key === "config") return undefined; // These may hold a key.
  return typeof value === "function" ? String(value) : value;
}

function refuse(what) {
  throw new Error(`git saddler runs each test on its own, so it cannot use ${what}.`);
}

function prepare(suite) {
  const scenarios = suite.scenarios || [];
  const nested = scenarios.flatMap((each) => [...each.config, ...(each.tests || [])]);
  for (const test of [suite.defaultTest, ...(suite.tests || []), ...nested]) {
    if (test?.options?.storeOutputAs) refuse("`storeOutputAs`");
    if (test?.options) delete test.options.runSerially;
  }
  if (suite.prompts.some((prompt) => prompt.raw.includes("_conversation"))) {
    refuse("`_conversation`");
  }
  // promptfoo does not tell a hook how many steps there are, so one more test marks their end.
  const last = { metadata: { saddlerLast: true }, options: { transformVars: "vars" } };
  suite.scenarios = [...scenarios, { config: [{}], tests: [last] }];
}

function list() {
  const file = path.join(__dirname, "steps.json");
  fs.writeFileSync(`${file}.tmp`, JSON.stringify(steps));
  fs.renameSync(`${file}.tmp`, file);
  readline.createInterface({ input: process.stdin }).on("line", (line) => releases[line]());
}

function holdBack(test) {
  sawLast ||= Boolean(test.metadata?.saddlerLast);
  clearTimeout(timer);
  if (sawLast) timer = setTimeout(list, SETTLE_MS);
  return new Promise((resolve) => {
    if (test.metadata?.saddlerLast) return;
    const metadata = { ...test.metadata, saddlerStep: steps.length };
    const assertions = JSON.parse(JSON.stringify(test.assert || [], plain));
    steps.push({ vars: test.vars || {}, assert: assertions, threshold: test.threshold });
    releases.push(() => resolve({ test: { ...test, metadata } }));
  });
}

module.exports.hook = async (name, context) => {
  if (name === "beforeAll") prepare(context.suite);
  if (name === "beforeEach") return holdBack(context.test);
};
