// The rows, the view that the address describes, and which rows that view shows.
// Names come from users' files, so they reach the page only as textContent or as an attribute's value.
const byId = (id) => document.getElementById(id);
const { columns, texts, rows, ops } = JSON.parse(byId("data").textContent);
const roles = columns.map(([, role]) => role);
const having = (...wanted) => roles.flatMap((role, at) => (wanted.includes(role) ? [at] : []));
const levels = having("level", "name");
const measures = having("bytes", "change");
const searched = having("level", "name", "status", "text", "detail", "ops");
const shown = having("level", "name", "bytes", "change", "status", "text");
const [nameAt, statusAt, changeAt, detailAt, opsAt] = ["name", "status", "change", "detail", "ops"].map(
  (role) => having(role)[0],
);
const isPlan = statusAt !== undefined;
const isComparison = changeAt !== undefined;
const defaultSort = changeAt ?? measures[0] ?? statusAt;
const titleOf = (at) => columns[at][0].toLowerCase();

const FILTERS = new Map();
if (isPlan) {
  FILTERS.set("Kept", (row) => texts[row[statusAt]] !== "dropped");
  FILTERS.set("Dropped", (row) => texts[row[statusAt]] === "dropped");
  FILTERS.set("Kept because unsure", (row) => texts[row[statusAt]] === "unsure");
} else if (isComparison) {
  FILTERS.set("Changed", (row) => row[changeAt] !== 0);
  FILTERS.set("Grew", (row) => row[changeAt] > 0);
  FILTERS.set("Shrank", (row) => row[changeAt] < 0);
}

// The view. Its address holds names and not numbers, so that a link also opens the next build's page.

function viewOf(hash) {
  const given = new URLSearchParams(hash.slice(1));
  const column = (key, among) => among.find((at) => titleOf(at) === given.get(key));
  const path = given.getAll("in").slice(0, levels.length).map((name) => texts.indexOf(name));
  return {
    search: given.get("q") ?? "",
    filter: FILTERS.has(given.get("show")) ? given.get("show") : "",
    op: ops.some(([name]) => name === given.get("op")) ? given.get("op") : "",
    area: column("area", measures) ?? measures[0],
    sortBy: column("sort", shown) ?? defaultSort,
    reversed: given.has("reversed"),
    path: path.includes(-1) ? path.slice(0, path.indexOf(-1)) : path,
    skipped: Math.max(parseInt(given.get("skip")) || 0, 0), // the largest tiles, after a click on "N smaller"
  };
}

function hashOf(view) {
  const pairs = [
    ["q", view.search],
    ["show", view.filter],
    ["op", view.op],
    ["area", view.area !== measures[0] && titleOf(view.area)],
    ["sort", view.sortBy !== defaultSort && titleOf(view.sortBy)],
    ["reversed", view.reversed],
    ["skip", view.skipped],
  ];
  const zoom = view.path.map((text) => ["in", texts[text]]);
  return `#${new URLSearchParams([...pairs.filter(([, value]) => value), ...zoom])}`;
}

let view = viewOf(location.hash);

// Finding and ordering rows

const passesFilter = (row) => !view.filter || FILTERS.get(view.filter)(row);

let lowered;
function searchedRows() {
  let found = view.op ? rows.filter((row) => texts[row[opsAt]].split(" ").includes(view.op)) : rows;
  for (const word of new Set(view.search.toLowerCase().split(/\s+/).filter(Boolean))) {
    lowered ??= texts.map((text) => text.toLowerCase());
    const has = lowered.map((text) => text.includes(word));
    found = found.filter((row) => searched.some((at) => has[row[at]]));
  }
  return found;
}

// Numbers start with the largest, and decisions with what was kept.
const isDescending = () => (measures.includes(view.sortBy) || view.sortBy === statusAt) !== view.reversed;

function sorted(some) {
  const at = view.sortBy;
  const key = measures.includes(at) ? (row) => Math.abs(row[at]) : (row) => texts[row[at]];
  const sign = isDescending() ? -1 : 1;
  return [...some].sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a === b) return 0;
    return a < b ? -sign : sign;
  });
}

// Groups of rows. Only rows that pass the filter give a group area, but all count in its bytes:
// a group that shrank must not read as grown because the filter hides the rows that shrank.

function nodeOf(text, members) {
  const node = { text, members, weight: 0, size: 0, before: 0, change: 0, count: 0, kept: 0, unsure: 0 };
  for (const row of members) {
    node.size += row[measures[0]] ?? 0;
    node.change += row[changeAt] ?? 0;
    if (!passesFilter(row)) continue;
    node.weight += isPlan ? 1 : Math.abs(row[view.area]);
    node.count += 1;
    if (isPlan && texts[row[statusAt]] !== "dropped") node.kept += 1;
    if (isPlan && texts[row[statusAt]] === "unsure") node.unsure += 1;
  }
  node.before = node.size - node.change;
  return node;
}

// The groups at one level that have an area, the largest first.
function nodesOf(members, depth) {
  const groups = new Map();
  for (const row of members) {
    const text = row[levels[depth]];
    if (groups.has(text)) groups.get(text).push(row);
    else groups.set(text, [row]);
  }
  const nodes = [...groups].map(([text, some]) => nodeOf(text, some)).filter((node) => node.weight);
  return nodes.sort((a, b) => b.weight - a.weight || b.kept - a.kept || a.text - b.text);
}

// What the view shows. A zoom that holds no match gives way to the matches elsewhere.
function selection() {
  const everywhere = searchedRows();
  let { path, skipped } = view;
  let members = everywhere.filter((row) => path.every((text, depth) => row[levels[depth]] === text));
  if (skipped && path.length < levels.length) {
    members = nodesOf(members, path.length).slice(skipped).flatMap((node) => node.members);
  }
  const matches = everywhere.filter(passesFilter);
  if (matches.length && !members.some(passesFilter)) [path, skipped, members] = [[], 0, everywhere];
  const found = sorted(members.filter(passesFilter));
  return { path, skipped, members, found, elsewhere: matches.length - found.length };
}

// Text and elements

const grouped = new Intl.NumberFormat("en-US").format;

function signed(number, format) {
  if (number === 0) return format(0);
  return (number > 0 ? "+" : "\u2212") + format(Math.abs(number));
}

function inUnits(bytes) {
  if (bytes < 1e3) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(bytes < 1e5 ? 1 : 0)} kB` : `${(bytes / 1e6).toFixed(2)} MB`;
}

function amountOf(node, format) {
  if (isPlan) return `${grouped(node.kept)} of ${grouped(node.count)} kept`;
  if (!isComparison) return format(node.size);
  const showsBefore = view.area !== measures[0] && view.area !== changeAt;
  return `${showsBefore ? `was ${format(node.before)}` : format(node.size)} (${signed(node.change, format)})`;
}

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "" });
}

function button(className, text, onclick) {
  return Object.assign(element("button", className, text), { type: "button", onclick });
}

// Makes the items one stop of the Tab key. Arrow keys move among them.
function oneTabStop(items) {
  const steps = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
  items.forEach((item, at) => {
    item.tabIndex = at ? -1 : 0;
    item.onkeydown = (event) => {
      const next = !event.altKey && !event.metaKey && items[at + steps[event.key]];
      if (!next) return;
      event.preventDefault();
      next.focus();
    };
  });
}
