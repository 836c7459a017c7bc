// Names come from users' files, so they reach the page only as textContent or as an attribute's value.
const PAGE_ROWS = 100;
const SMALLEST_TILE = 260; // square pixels; smaller tiles are drawn as one
const MOST_TILES = 150; // within one box
const TITLE_HEIGHT = 19;
const GREEN = 140, RED = 4, AMBER = 42;

const byId = (id) => document.getElementById(id);
const { columns, texts, rows } = JSON.parse(byId("data").textContent);
const roles = columns.map(([, role]) => role);
const having = (...wanted) => roles.flatMap((role, at) => (wanted.includes(role) ? [at] : []));
const levels = having("level", "name");
const measures = having("bytes", "change");
const searched = having("level", "name", "status", "text", "detail", "hidden");
const shown = having("level", "name", "bytes", "change", "status", "text");
const [nameAt, statusAt, changeAt, detailAt] = ["name", "status", "change", "detail"].map((role) => having(role)[0]);
const grouped = new Intl.NumberFormat("en-US").format;

const view = { path: [], sortBy: changeAt ?? measures[0] ?? statusAt, reversed: false, found: [], listed: 0 };

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "" });
}

function button(className, text, onclick) {
  return Object.assign(element("button", className, text), { type: "button", onclick });
}

const signed = (number, format) => (number > 0 ? "+" : number < 0 ? "\u2212" : "") + format(Math.abs(number));

function inUnits(bytes) {
  if (bytes < 1e3) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(bytes < 1e5 ? 1 : 0)} kB` : `${(bytes / 1e6).toFixed(2)} MB`;
}

// Finding and ordering rows

let lowered;
function matching() {
  let found = rows.filter((row) => view.path.every((text, depth) => row[levels[depth]] === text));
  const status = byId("status").value;
  if (status) found = found.filter(FILTERS[status]);
  for (const word of new Set(byId("search").value.toLowerCase().split(/\s+/).filter(Boolean))) {
    lowered ??= texts.map((text) => text.toLowerCase());
    const has = lowered.map((text) => text.includes(word));
    found = found.filter((row) => searched.some((at) => has[row[at]]));
  }
  return found;
}

const FILTERS =
  statusAt !== undefined
    ? {
        Kept: (row) => texts[row[statusAt]] !== "dropped",
        Dropped: (row) => texts[row[statusAt]] === "dropped",
        "Kept because unsure": (row) => texts[row[statusAt]] === "unsure",
      }
    : changeAt !== undefined
      ? { Changed: (row) => row[changeAt], Grew: (row) => row[changeAt] > 0, Shrank: (row) => row[changeAt] < 0 }
      : {};

// Numbers start with the largest, and decisions with what was kept.
const startsDescending = (at) => measures.includes(at) || at === statusAt;

function sortRows() {
  const at = view.sortBy;
  const key = measures.includes(at) ? (row) => Math.abs(row[at]) : (row) => texts[row[at]];
  const sign = startsDescending(at) === view.reversed ? 1 : -1;
  rows.sort((first, second) => {
    if (first[at] === second[at]) return 0;
    const [a, b] = [key(first), key(second)];
    return a < b ? -sign : a > b ? sign : 0;
  });
  for (const [position, cell] of [...byId("head").children].entries()) {
    cell.setAttribute("aria-sort", shown[position] !== at ? "none" : sign > 0 ? "ascending" : "descending");
  }
}

// The treemap

function nodeOf(text, members) {
  const node = { text, members, weight: 0, size: 0, change: 0, kept: 0, unsure: 0 };
  const area = measures.length ? Number(byId("area").value) : undefined;
  for (const row of members) {
    node.weight += area === undefined ? 1 : Math.abs(row[area]);
    node.size += row[measures[0]] ?? 0;
    node.change += row[changeAt] ?? 0;
    if (statusAt === undefined) continue;
    node.kept += texts[row[statusAt]] !== "dropped";
    node.unsure += texts[row[statusAt]] === "unsure";
  }
  return node;
}

function childrenOf(members, depth, pixels) {
  const groups = new Map();
  for (const row of members) {
    const text = row[levels[depth]];
    if (groups.has(text)) groups.get(text).push(row);
    else groups.set(text, [row]);
  }
  const nodes = [...groups].map(([text, some]) => nodeOf(text, some)).filter((node) => node.weight);
  nodes.sort((a, b) => b.weight - a.weight || b.kept - a.kept || a.text - b.text);
  const least = (nodes.reduce((sum, node) => sum + node.weight, 0) * SMALLEST_TILE) / pixels;
  const cut = nodes.findIndex((node, at) => at >= MOST_TILES || node.weight < least);
  if (cut < 0 || cut === nodes.length - 1) return nodes;
  const rest = nodes.splice(cut);
  nodes.push({ ...nodeOf(undefined, rest.flatMap((node) => node.members)), label: `${grouped(rest.length)} smaller` });
  return nodes.sort((a, b) => b.weight - a.weight);
}

function amountOf(node, format) {
  if (!measures.length) return `${grouped(node.kept)} of ${grouped(node.members.length)} kept`;
  return format(node.size) + (changeAt === undefined ? "" : ` (${signed(node.change, format)})`);
}

const hues = new Map();
function colourOf(node) {
  if (statusAt !== undefined) {
    const share = node.kept / node.members.length;
    return [2 * node.unsure > node.kept ? AMBER : GREEN, node.label || !share ? share : 0.6 + 0.6 * share];
  }
  if (changeAt !== undefined) {
    const share = Math.abs(node.change) / Math.max(node.size, node.size - node.change, 1);
    return [node.change > 0 ? RED : GREEN, node.change ? 0.05 + 1.2 * Math.sqrt(share) : 0];
  }
  // Steps of the golden angle keep neighbours apart, and a component keeps its colour in every view.
  const top = node.members[0][levels[0]];
  if (!hues.has(top)) hues.set(top, (210 + hues.size * 137.5) % 360);
  return [hues.get(top), node.label ? 0.4 : 1];
}

// A tile has room for only the start of a C++ name: leave out its namespaces and a plain return type.
const brief = (name) => name.replace(/\b[a-z_][a-z_0-9]*::|\(anonymous namespace\)::/g, "").replace(/^(void|bool) /, "");

function tile({ node, x, y, width, height }, className, parents, isFrame) {
  const label = node.label ?? texts[node.text];
  const amount = amountOf(node, inUnits);
  const made = button(`tile ${className}`, "", () => zoom(node.label ? parents : [...parents, node.text]));
  made.title = `${label.slice(0, 600)}\n${amount}`;
  made.setAttribute("aria-label", made.title);
  if (className === "inner") made.tabIndex = -1; // the keyboard reaches it by zooming into its frame
  Object.assign(made.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  const [hue, strength] = colourOf(node);
  made.style.setProperty("--hue", hue);
  made.style.setProperty("--strength", strength);
  const text = measures.length ? brief(label.slice(0, 300)) : label;
  if (width > 34 && height > 17) made.append(element("span", "", isFrame ? `${text} \u00b7 ${amount}` : text));
  if (width > 50 && height > 36 && !isFrame) made.append(element("span", "", amount));
  return made;
}

function drawMap() {
  const map = byId("map");
  const [width, height] = [map.clientWidth, map.clientHeight];
  const parents = view.path.slice(0, levels.length - 1);
  const depth = parents.length;
  const tiles = [];
  for (const box of layOut(childrenOf(view.found, depth, width * height), 0, 0, width, height)) {
    const isFrame = depth + 1 < levels.length && !box.node.label && box.width > 60 && box.height > 56;
    tiles.push(tile(box, "outer", parents, isFrame));
    if (!isFrame) continue;
    const inside = [box.x + 3, box.y + TITLE_HEIGHT, box.width - 6, box.height - TITLE_HEIGHT - 3];
    for (const inner of layOut(childrenOf(box.node.members, depth + 1, inside[2] * inside[3]), ...inside)) {
      tiles.push(tile(inner, "inner", [...parents, box.node.text], false));
    }
  }
  map.replaceChildren(...tiles);
}

function zoom(path) {
  view.path = path;
  update();
  byId("path").lastChild.focus({ preventScroll: true });
}

// The list

function cellOf(row, at) {
  const cell = element("td", roles[at]);
  if (measures.includes(at)) {
    cell.textContent = at === changeAt ? signed(row[at], grouped) : grouped(row[at]);
    cell.dataset.title = columns[at][0];
    if (at === changeAt && row[at]) cell.classList.add(row[at] > 0 ? "grew" : "shrank");
  } else {
    cell.append(element("div", "", texts[row[at]]));
    if (at === statusAt) cell.classList.add(texts[row[at]]);
    if (at === nameAt && texts[row[detailAt]]) cell.append(element("small", "", texts[row[detailAt]]));
  }
  return cell;
}

function listMore() {
  for (const row of view.found.slice(view.listed, (view.listed += PAGE_ROWS))) {
    const line = byId("rows").insertRow();
    line.append(...shown.map((at) => cellOf(row, at)));
    line.tabIndex = 0; // a row with the focus shows its texts in full
  }
  const left = view.found.length - view.listed;
  Object.assign(byId("more"), { hidden: left <= 0, textContent: `Show more (${grouped(left)} left)` });
}

function update() {
  view.found = matching();
  const names = ["All", ...view.path.map((text) => texts[text].slice(0, 80))];
  byId("path").replaceChildren(...names.map((name, depth) => button("", name, () => zoom(view.path.slice(0, depth)))));
  const amount = amountOf(nodeOf(undefined, view.found), grouped);
  const count = measures.length ? `${grouped(view.found.length)} of ${grouped(rows.length)} rows, ${amount} bytes` : amount;
  byId("count").textContent = view.found.length ? count : "Nothing matches";
  byId("rows").replaceChildren();
  view.listed = 0;
  drawMap();
  listMore();
}

function start() {
  for (const at of shown) {
    const sort = () => {
      Object.assign(view, { reversed: view.sortBy === at && !view.reversed, sortBy: at });
      sortRows();
      update();
    };
    byId("head").appendChild(element("th", roles[at])).append(button("", columns[at][0], sort));
  }
  byId("status").append(new Option("All rows", ""), ...Object.keys(FILTERS).map((name) => new Option(name)));
  byId("area").append(...measures.map((at) => new Option(`Area: ${columns[at][0].toLowerCase()}`, at)));
  for (const id of ["status", "area"]) Object.assign(byId(id), { hidden: byId(id).length < 2, onchange: update });
  const colours =
    statusAt !== undefined
      ? "Area: decisions. Green: something is kept. Amber: mostly because unsure. Grey: nothing is. "
      : changeAt !== undefined
        ? "Red grew, green shrank. "
        : "";
  byId("legend").textContent = `${colours}Click a tile to zoom in, and a row to read it in full.`;
  byId("search").oninput = update;
  byId("more").onclick = listMore;
  byId("explorer").hidden = false;
  sortRows();
  update();
  let width = byId("map").clientWidth, height = byId("map").clientHeight;
  new ResizeObserver(([{ target }]) => {
    if (target.clientWidth === width && target.clientHeight === height) return;
    [width, height] = [target.clientWidth, target.clientHeight];
    drawMap();
  }).observe(byId("map"));
}

if (rows.length) start();
