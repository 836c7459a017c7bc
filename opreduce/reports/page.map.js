// The treemap's tiles.
const SMALLEST_TILE = 260; // square pixels; smaller tiles are drawn as one
const MOST_TILES = 150; // within one box
const TITLE_HEIGHT = 19;
const GREEN = 140, RED = 4, AMBER = 42;

// The nodes to draw in a box. One node stands for those that are too small, and knows how many are larger.
function nodesThatFit(members, depth, pixels, isWholeMap) {
  const nodes = nodesOf(members, depth);
  const least = (nodes.reduce((sum, node) => sum + node.weight, 0) * SMALLEST_TILE) / pixels;
  let larger = nodes.findIndex((node, at) => at >= MOST_TILES || node.weight < least);
  if (larger === 0 && isWholeMap) larger = MOST_TILES; // or a click on the one tile would show it again
  if (larger < 0 || larger >= nodes.length - 1) return nodes;
  const rest = nodes.splice(larger);
  const smaller = nodeOf(undefined, rest.flatMap((node) => node.members));
  nodes.push({ ...smaller, label: `${grouped(rest.length)} smaller`, larger });
  return nodes.sort((a, b) => b.weight - a.weight);
}

// Steps of the golden angle keep neighbours apart, and a component keeps its colour in every view.
const components = [...new Set(rows.map((row) => row[levels[0]]))];
const hues = new Map(components.map((text, at) => [text, (210 + at * 137.5) % 360]));

function colourOf(node) {
  if (isPlan) {
    const share = node.kept / node.count;
    return [2 * node.unsure > node.kept ? AMBER : GREEN, node.label || !share ? share : 0.6 + 0.6 * share];
  }
  if (isComparison) {
    const share = Math.abs(node.change) / Math.max(node.size, node.before, 1);
    return [node.change > 0 ? RED : GREEN, node.change ? 0.05 + 1.2 * Math.sqrt(share) : 0];
  }
  return [hues.get(node.members[0][levels[0]]), node.label ? 0.4 : 1];
}

// A tile has room for only the start of a C++ name: leave out its namespaces and a plain return type.
const brief = (name) => name.replace(/\b[a-z_][a-z_0-9]*::|\(anonymous namespace\)::/g, "").replace(/^(void|bool) /, "");

function tile({ node, x, y, width, height }, className, isFrame, onclick) {
  const label = node.label ?? texts[node.text];
  const amount = amountOf(node, inUnits);
  const made = button(`tile ${className}`, "", onclick);
  made.title = `${label.slice(0, 600)}\n${amount}`;
  made.setAttribute("aria-label", made.title);
  made.tabIndex = -1; // the keyboard reaches an inner tile by zooming into its frame
  Object.assign(made.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  const [hue, strength] = colourOf(node);
  made.style.setProperty("--hue", hue);
  made.style.setProperty("--strength", strength);
  const text = isPlan ? label : brief(label.slice(0, 300));
  if (width > 34 && height > 17) made.append(element("span", "", isFrame ? `${text} \u00b7 ${amount}` : text));
  if (width > 50 && height > 36 && !isFrame) made.append(element("span", "", amount));
  return made;
}

function drawMap({ path, skipped, members }, zoom) {
  const map = byId("map");
  const [width, height] = [map.clientWidth, map.clientHeight];
  const parents = path.slice(0, levels.length - 1);
  const depth = parents.length;
  const opener = (node, within, before) => () =>
    node.label ? zoom(within, before + node.larger) : zoom([...within, node.text], 0);
  const tiles = [];
  for (const box of layOut(nodesThatFit(members, depth, width * height, true), 0, 0, width, height)) {
    const isFrame = depth + 1 < levels.length && !box.node.label && box.width > 60 && box.height > 56;
    tiles.push(tile(box, "outer", isFrame, opener(box.node, parents, skipped)));
    if (!isFrame) continue;
    const inside = [box.x + 3, box.y + TITLE_HEIGHT, box.width - 6, box.height - TITLE_HEIGHT - 3];
    for (const inner of layOut(nodesThatFit(box.node.members, depth + 1, inside[2] * inside[3], false), ...inside)) {
      tiles.push(tile(inner, "inner", false, opener(inner.node, [...parents, box.node.text], 0)));
    }
  }
  map.replaceChildren(...tiles);
  oneTabStop([...map.querySelectorAll(".outer")]);
}
