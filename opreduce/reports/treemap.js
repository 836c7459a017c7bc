"use strict";

// Squarified layout: strips along the shorter side, each filled for as long as its tiles get squarer.
// The nodes have positive weights, the largest first.
function layOut(nodes, x, y, width, height) {
  const boxes = [];
  let left = nodes.reduce((sum, node) => sum + node.weight, 0);
  for (let first = 0; first < nodes.length && width > 0 && height > 0; ) {
    const upright = width >= height;
    const side = upright ? height : width;
    const scale = (width * height) / left;
    let end = first, sum = 0, worst = Infinity;
    while (end < nodes.length) {
      const grown = sum + nodes[end].weight;
      const square = ((grown * scale) / side) ** 2;
      const ratio = Math.max((nodes[first].weight * scale) / square, square / (nodes[end].weight * scale));
      if (ratio > worst) break;
      [worst, sum, end] = [ratio, grown, end + 1];
    }
    const depth = (sum * scale) / side;
    let along = 0;
    for (const node of nodes.slice(first, end)) {
      const length = (side * node.weight) / sum;
      boxes.push(
        upright
          ? { node, x, y: y + along, width: depth, height: length }
          : { node, x: x + along, y, width: length, height: depth },
      );
      along += length;
    }
    if (upright) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
    [first, left] = [end, left - sum];
  }
  return boxes;
}
