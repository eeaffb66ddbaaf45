"use strict";

const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Row N is candidate N. One more row may follow, for the trees that are no candidate.
const grid = JSON.parse(byId("grid-data").textContent);
const cells = grid.rows.map(
  (row) => new Map(row.map(([column, score, rollouts]) => [column, { score, rollouts }])),
);
const isCandidate = (row) => row < grid.parents.length;
const kindOf = (score) =>
  score === null ? "invalid" : score >= grid.passScore ? "pass" : score > 0 ? "part" : "fail";

function describeCell(cell) {
  if (!cell) return "not run";
  const score = cell.score === null ? "no valid score" : `score ${cell.score}`;
  return `${score} (${counted(cell.rollouts, "rollout")})`;
}

function rowName(row) {
  if (!isCandidate(row)) return grid.otherTrees.toLowerCase();
  return (row ? `candidate ${row}` : "the seed") + (row === grid.best ? " (best)" : "");
}

function caseLink(column, row) {
  const on = cells[row]?.has(column) ? `&on=${row}` : "";
  return `#case=${encodeURIComponent(grid.cases[column])}${on}`;
}

// Only the part in view is painted, on a canvas that stays put while its frame scrolls.
function showGrid() {
  const CELL = 18, TOP = 110;
  const { cases, splits, rows } = grid;
  const frame = byId("grid"), canvas = frame.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const titles = [...document.querySelectorAll(".rows .name")].map(
    (name, row) => `${row}  ${name.textContent}`,
  );
  const cursor = { row: 0, column: 0 };
  let left = 0;

  function* inView(scrolled, start, end, count) {
    for (let n = Math.floor(scrolled / CELL); n < count; n++) {
      const at = start + n * CELL - scrolled;
      if (at >= end) return;
      yield [n, at];
    }
  }

  function fitted(text, width) {
    if (pen.measureText(text).width <= width) return text;
    const letters = [...text];
    const cut = (half) => [...letters.slice(0, half), "…", ...letters.slice(-half)].join("");
    let half = Math.min(24, letters.length >> 1);
    while (half > 1 && pen.measureText(cut(half)).width > width) half--;
    return cut(half);
  }

  function paint() {
    // A narrow screen has room only for the candidates' numbers.
    const isNarrow = frame.clientWidth < 560;
    left = isNarrow ? 44 : 240;
    canvas.parentNode.style.width = `${left + cases.length * CELL}px`;
    canvas.parentNode.style.height = `${TOP + rows.length * CELL}px`;
    const width = Math.min(frame.clientWidth, canvas.parentNode.offsetWidth);
    const height = frame.clientHeight;
    const theme = getComputedStyle(frame);
    const use = (name) => (pen.fillStyle = pen.strokeStyle = theme.getPropertyValue(`--${name}`));
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.lineWidth = 2;

    const columns = [...inView(frame.scrollLeft, left, width, cases.length)];
    const lines = [...inView(frame.scrollTop, TOP, height, rows.length)];
    const showsCursor = frame.matches(":focus-visible");
    for (const [row, y] of lines) {
      for (const [column, x] of columns) {
        const cell = cells[row].get(column);
        use(cell ? kindOf(cell.score) : "page");
        pen.fillRect(x, y, CELL - 2, CELL - 2);
        if (showsCursor && row === cursor.row && column === cursor.column) {
          use("text");
          pen.strokeRect(x + 1, y + 1, CELL - 4, CELL - 4);
        }
      }
    }
    use("card");
    pen.fillRect(0, 0, left, height);
    use("text");
    for (const [row, y] of lines) {
      const short = isCandidate(row) ? `${row}` : "other";
      const label = isNarrow ? short : fitted(titles[row] ?? grid.otherTrees, left - 12);
      pen.fillText(label, 0, y + 12);
    }
    use("card");
    pen.fillRect(0, 0, width, TOP);
    pen.rotate(-Math.PI / 2);
    for (const [column, x] of columns.filter(([, x]) => x >= left - 4)) {
      use(splits[column] === "train" ? "muted" : "dev");
      pen.fillText(fitted(cases[column], TOP - 8), 6 - TOP, x + 12);
    }
  }

  function under({ offsetX, offsetY }) {
    const column = Math.floor((offsetX + frame.scrollLeft - left) / CELL);
    const row = Math.floor((offsetY + frame.scrollTop - TOP) / CELL);
    return {
      column: offsetX >= left && column < cases.length ? column : null,
      row: offsetY >= TOP && row < rows.length ? row : null,
    };
  }

  function describe({ row, column }) {
    if (column === null) return;
    const result = row === null ? "" : ` on ${rowName(row)}: ${describeCell(cells[row].get(column))}`;
    byId("cell").textContent = `${cases[column].slice(0, 200)} (${splits[column]})${result}`;
  }

  function open({ row, column }) {
    if (column !== null) go(caseLink(column, row));
    else if (row !== null && isCandidate(row)) go(`#${row}`);
  }

  function move(down, right) {
    const within = (value, least, most) => Math.max(least, Math.min(value, most));
    cursor.row = within(cursor.row + down, 0, rows.length - 1);
    cursor.column = within(cursor.column + right, 0, cases.length - 1);
    const x = cursor.column * CELL, y = cursor.row * CELL;
    frame.scrollLeft = within(frame.scrollLeft, x + left + CELL - frame.clientWidth, x);
    frame.scrollTop = within(frame.scrollTop, y + TOP + CELL - frame.clientHeight, y);
    describe(cursor);
    paint();
  }

  const MOVES = {
    ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
    PageUp: [-20, 0], PageDown: [20, 0], Home: [0, -Infinity], End: [0, Infinity],
  };
  frame.addEventListener("keydown", (event) => {
    if (event.altKey || event.metaKey) return; // with an arrow, these mean Back and Forward
    if (event.key === "Enter") open(cursor);
    else if (event.key in MOVES) move(...MOVES[event.key]);
    else return;
    event.preventDefault();
  });
  frame.addEventListener("focus", () => frame.matches(":focus-visible") && move(0, 0));
  canvas.addEventListener("pointermove", (event) => describe(under(event)));
  canvas.addEventListener("click", (event) => {
    const place = under(event);
    if (place.row !== null && place.column !== null) Object.assign(cursor, place);
    open(place);
  });
  frame.addEventListener("blur", paint);
  frame.addEventListener("scroll", paint);
  new ResizeObserver(paint).observe(frame);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
  paint();
}
