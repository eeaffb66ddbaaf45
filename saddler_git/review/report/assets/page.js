// The address names the view: `#7` is candidate 7, and `#case=ID&on=7` is a case on it. Each entry
// of the browser's history also remembers its candidate, so that Back restores that too.

function showCandidate(number) {
  const article = byId(`candidate-${number}`), row = byId(`row-${number}`);
  const list = row.closest("nav");
  document.querySelector("article:not([hidden])").hidden = true;
  article.hidden = false;
  if (row.ariaCurrent) return;
  byId("details").scrollTop = 0;
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  row.ariaCurrent = "true";
  const below = row.offsetTop - list.scrollTop;
  if (below < 0 || below + row.offsetHeight > list.clientHeight) {
    list.scrollTop = row.offsetTop - list.clientHeight / 2;
  }
}

// `casesDeep` counts the views of a case since the last view of the page, which Close returns to.
// It is null if the page was opened on a case.
let view = { candidate: grid.best, casesDeep: null };

function showAddress(isNew = !history.state) {
  const address = location.hash.slice(1), query = new URLSearchParams(address);
  const column = grid.cases.indexOf(query.get("case"));
  const namesCandidate = byId(`candidate-${address}`) !== null;
  if (!history.state) {
    const deeper = view.casesDeep === null ? null : view.casesDeep + 1;
    const candidate = namesCandidate ? Number(address) : view.candidate;
    history.replaceState({ candidate, casesDeep: column < 0 ? 0 : deeper }, "");
  }
  view = history.state;
  // After a reload, the file may be the report of a run with fewer candidates.
  showCandidate(isCandidate(view.candidate) ? view.candidate : grid.best);
  if (column >= 0) return showCase(column, query.has("on") ? Number(query.get("on")) : null);
  byId("case").close();
  if (isNew && namesCandidate) byId("details").scrollIntoView({ block: "nearest" });
}

function go(hash) {
  if (hash === location.hash) showAddress(true);
  else location.hash = hash;
}

function leaveCase() {
  if (byId("case").open || view.casesDeep === 0) return;
  if (view.casesDeep) return history.go(-view.casesDeep);
  view = { ...view, casesDeep: 0 };
  history.replaceState(view, "", location.href.split("#")[0]);
}

addEventListener("hashchange", () => showAddress());
// A link to the address that is already open causes no `hashchange`.
addEventListener("click", (event) => {
  const hash = event.target.closest("a")?.getAttribute("href");
  if (hash === location.hash && !byId(hash.slice(1))) {
    event.preventDefault();
    go(hash);
  }
});
byId("case").addEventListener("close", leaveCase);
if (byId("grid")) showGrid();
showAddress();
