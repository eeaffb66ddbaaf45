// The view of one case. All of it is built from text nodes, so case text is never read as HTML.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const note = (...children) => element("p", { className: "note" }, ...children);

// Only `report --cases` has this data. It can be large, so it is parsed when it is first needed.
let caseData;
const caseTexts = () => (caseData ??= JSON.parse(byId("case-data")?.textContent ?? "null"));

// The row to compare with: the nearest ancestor that ran the case, or the seed if none was chosen.
function rowBefore(column, row, wasChosen) {
  if (row > 0 && cells[0].has(column) && !(wasChosen && isCandidate(row))) return 0;
  let [parent] = grid.parents[row] ?? [];
  while (parent !== undefined && !cells[parent].has(column)) [parent] = grid.parents[parent];
  return parent;
}

function traceCommand(column, rows) {
  const id = grid.cases[column];
  const quoted = /^[\w./:@+-]+$/.test(id) ? id : `'${id.replaceAll("'", "'\\''")}'`;
  const candidates = rows.every(isCandidate) ? rows.map((row) => row || "seed") : [];
  const flags = byId("grid-data").dataset.flags;
  const words = id.startsWith("-") ? [flags, "--", quoted, ...candidates] : [quoted, ...candidates, flags];
  return element("code", { className: "command" }, ["git saddler trace", ...words].join(" "));
}

function scoreLinks(column, shown) {
  const links = [...cells.keys()].filter((row) => cells[row].has(column)).map((row) => {
    const cell = cells[row].get(column);
    return element(
      "a",
      { href: caseLink(column, row), ariaCurrent: shown.includes(row) ? "true" : null },
      element("i", { className: kindOf(cell.score) }),
      `${rowName(row)}: ${describeCell(cell)}`,
    );
  });
  return element("p", { className: "scores key" }, ...links);
}

// An entry is its kind, label, text and note, each as an index into the texts.
const sameStep = ([, label, text]) => `${label}:${text}`;

function entryView(entry, otherSide) {
  const [kind, label, text, remark] = entry.map((index) => caseTexts().texts[index]);
  const differs = otherSide && !otherSide.has(sameStep(entry));
  const open = !["system", "reasoning"].includes(kind);
  return element(
    "details",
    { className: `entry ${kind}${differs ? " differs" : ""}`, open },
    element("summary", {}, label, remark && element("span", { className: "note" }, ` ${remark}`)),
    text && element("pre", {}, text),
  );
}

function rolloutView(heading, column, row, otherRow) {
  const { rollouts } = caseTexts();
  const rollout = rollouts[`${row}:${column}`], other = rollouts[`${otherRow}:${column}`];
  const title = element("h3", {}, `${heading}${rollout?.on ?? rowName(row)}`);
  if (!rollout) return element("div", {}, title, note("Left out for the page's size. The command above prints it."));
  const otherSteps = other && new Set(other.steps.map(sameStep));
  const hasSeveral = cells[row].get(column).rollouts > 1;
  const score = rollout.score === null ? "No valid score" : `Score ${+rollout.score.toFixed(3)}`;
  return element(
    "div",
    { className: "rollout" },
    title,
    element("p", { className: "key" }, element("i", { className: kindOf(rollout.score) }), score,
      hasSeveral && ", the lowest of its rollouts"),
    ...rollout.results.map((entry) => entryView(entry)),
    !rollout.hasTrace && note("Its trace was not stored where this page was written."),
    ...rollout.steps.map((entry) => entryView(entry, otherSteps)),
  );
}

function caseBody(column, chosenRow) {
  const wasChosen = Boolean(cells[chosenRow]?.has(column));
  const after = wasChosen ? chosenRow : grid.nearest[column];
  const before = rowBefore(column, after, wasChosen);
  const rows = before === undefined ? [after] : [before, after];
  const parts = [scoreLinks(column, rows), note("In a terminal: ", traceCommand(column, rows))];
  const given = caseTexts()?.cases[column];
  if (!given) {
    const why = grid.splits[column] !== "train" ? "The page never holds the text of a dev case."
      : caseTexts() ? "The page does not hold this case's text."
      : "The page holds no case text. `git saddler report --cases` adds it.";
    return [...parts, note(why)];
  }
  const sides = before === undefined
    ? [rolloutView("On ", column, after)]
    : [rolloutView("Before: ", column, before, after), rolloutView("After: ", column, after, before)];
  const isMarked = sides.some((side) => side.querySelector(".differs"));
  return [
    ...parts,
    ...given.map((entry) => entryView(entry)),
    element("div", { className: "sides" }, ...sides),
    ...(isMarked ? [note("A yellow edge marks a step that the other side lacks.")] : []),
  ];
}

function showCase(column, chosenRow) {
  const dialog = byId("case");
  byId("case-name").textContent = `${grid.cases[column]} (${grid.splits[column]})`;
  byId("case-body").replaceChildren(...caseBody(column, chosenRow));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("button").focus();
  dialog.scrollTop = 0;
}
