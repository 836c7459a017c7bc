// The controls and the lists. Each control changes the view, and `render` draws all of it again.
const PAGE_ROWS = 100;

let selected, listed;
let isTyping = false; // one search is one step of Back, however many keys it took

function go(changes, replacesStep = false) {
  view = { ...view, skipped: 0, ...changes };
  const hash = hashOf(view);
  if (replacesStep) history.replaceState(null, "", hash);
  else if (hash !== (location.hash || "#")) history.pushState(null, "", hash);
  isTyping = "search" in changes;
  render();
}

function zoom(path, skipped, op = view.op) {
  go({ path, skipped, op });
  byId("path").lastChild.focus({ preventScroll: true });
}

// The list

function measureCell(number, isChange) {
  if (!isChange) return element("td", "bytes", grouped(number));
  const cell = element("td", "change", signed(number, grouped));
  if (number) cell.classList.add(number > 0 ? "grew" : "shrank");
  return cell;
}

function cellOf(row, at) {
  if (measures.includes(at)) {
    const cell = measureCell(row[at], at === changeAt);
    cell.dataset.title = columns[at][0];
    return cell;
  }
  const cell = element("td", roles[at]);
  cell.append(element("div", "", texts[row[at]]));
  if (at === statusAt) cell.classList.add(texts[row[at]]);
  if (at === nameAt && texts[row[detailAt]]) cell.append(element("small", "", texts[row[detailAt]]));
  return cell;
}

function listMore() {
  for (const row of selected.found.slice(listed, listed + PAGE_ROWS)) {
    byId("rows").insertRow().append(...shown.map((at) => cellOf(row, at)));
  }
  listed += PAGE_ROWS;
  oneTabStop([...byId("rows").rows]); // a row with the focus shows its texts in full
  const left = selected.found.length - listed;
  Object.assign(byId("more"), { hidden: left <= 0, textContent: `Show more (${grouped(left)} left)` });
}

// Drawing the view

function renderControls() {
  if (byId("search").value !== view.search) byId("search").value = view.search;
  byId("status").value = view.filter;
  byId("area").value = view.area;
  const order = isDescending() ? "descending" : "ascending";
  shown.forEach((at, position) => {
    byId("head").children[position].setAttribute("aria-sort", at === view.sortBy ? order : "none");
  });
  for (const one of byId("op-rows").querySelectorAll("button")) {
    one.setAttribute("aria-pressed", one.textContent === view.op);
  }
}

function renderPath({ path, skipped, members }) {
  const steps = [button("", "All", () => zoom([], 0, ""))];
  if (view.op) steps.push(button("", `Op ${view.op}`, () => zoom([], 0)));
  path.forEach((text, at) => steps.push(button("", texts[text].slice(0, 80), () => zoom(path.slice(0, at + 1), 0))));
  if (skipped && path.length < levels.length) {
    steps.push(button("", `${grouped(nodesOf(members, path.length).length)} smaller`, () => zoom(path, skipped)));
  }
  byId("path").replaceChildren(...steps);
}

function renderCount({ found, elsewhere }) {
  let count = amountOf(nodeOf(undefined, found), grouped);
  if (!isPlan) count = `${grouped(found.length)} of ${grouped(rows.length)} rows, ${count} bytes`;
  byId("count").textContent = found.length ? count : "Nothing matches";
  const hidden = !view.search.trim() || !elsewhere;
  Object.assign(byId("elsewhere"), { hidden, textContent: `${grouped(elsewhere)} more elsewhere` });
}

function render() {
  selected = selection();
  renderControls();
  renderPath(selected);
  renderCount(selected);
  byId("rows").replaceChildren();
  listed = 0;
  listMore();
  drawMap(selected, zoom);
}

// Setting up

function addHeadings() {
  for (const at of shown) {
    const sort = () => go({ sortBy: at, reversed: view.sortBy === at && !view.reversed, skipped: view.skipped });
    byId("head").appendChild(element("th", roles[at])).append(button("", columns[at][0], sort));
  }
  oneTabStop([...byId("head").querySelectorAll("button")]);
}

function addOps() {
  const titles = ["Op", "Bytes", "Shared"];
  if (isComparison) titles.push("Change");
  byId("op-head").append(...titles.map((title) => element("th", "", title)));
  for (const [name, size, shared, change, state] of ops) {
    const line = byId("op-rows").insertRow();
    const first = line.insertCell();
    first.append(button("", name, () => go({ op: view.op === name ? "" : name, path: [] })));
    if (state) first.append(element("mark", state, state));
    line.append(measureCell(size, false), measureCell(shared, false));
    if (isComparison) line.append(measureCell(change, true));
  }
  oneTabStop([...byId("op-rows").querySelectorAll("button")]);
  byId("ops").hidden = !ops.length;
}

function addControls() {
  byId("status").append(new Option("All rows", ""), ...[...FILTERS.keys()].map((name) => new Option(name)));
  byId("area").append(...measures.map((at) => new Option(`Area: ${titleOf(at)}`, at)));
  for (const list of [byId("status"), byId("area")]) list.hidden = list.length < 2;
  byId("status").onchange = ({ target }) => go({ filter: target.value });
  byId("area").onchange = ({ target }) => go({ area: Number(target.value) });
  byId("search").oninput = ({ target }) => go({ search: target.value }, isTyping);
  byId("elsewhere").onclick = () => zoom([], 0);
  byId("more").onclick = listMore;
  byId("skip").onclick = () => byId("rows").rows[0]?.focus();
}

function legend() {
  const usage = "Click a tile to zoom in, and a row to read it in full.";
  if (isPlan) return `Area: decisions. Green: something is kept. Amber: mostly because unsure. Grey: nothing is. ${usage}`;
  return isComparison ? `Red grew, green shrank. A tile's numbers include the rows that the filter hides. ${usage}` : usage;
}

function start() {
  document.body.classList.toggle("plan", isPlan);
  addHeadings();
  addOps();
  addControls();
  byId("legend").textContent = legend();
  byId("explorer").hidden = byId("skip").hidden = false;
  render();
  addEventListener("popstate", () => {
    view = viewOf(location.hash);
    isTyping = false;
    render();
  });
  let { clientWidth: width, clientHeight: height } = byId("map");
  new ResizeObserver(([{ target }]) => {
    if (target.clientWidth === width && target.clientHeight === height) return;
    [width, height] = [target.clientWidth, target.clientHeight];
    drawMap(selected, zoom);
  }).observe(byId("map"));
}

if (rows.length) start();
