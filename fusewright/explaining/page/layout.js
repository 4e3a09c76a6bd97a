// Places the graph with dagre at two levels: the nodes in each kernel, then the kernels.
"use strict";

const NODE = { width: 150, height: 34 };
const FRAME = { side: 10, top: 24 };
// dagre's time grows faster than its graph, so a long model is placed in bands of this many boxes.
const BAND = 60;
const GAP = 36;
// A model taller than this is cut into columns, each taken to be about so wide.
const COLUMN = { height: 1200, width: 450, gutter: 60 };
// Between the arrows of several tensors that join the same two boxes.
const FAN = 22;

// Gives each item an x and a y for its centre, and each link its points.
function place(items, links, ranksep) {
  const graph = new dagre.graphlib.Graph().setGraph({ ranksep, nodesep: 20, edgesep: 12 });
  const keys = new Map(items.map((item, number) => [item, `n${number}`]));
  for (const item of items) graph.setNode(keys.get(item), { width: item.width, height: item.height });
  for (const link of links) graph.setEdge(keys.get(link.from), keys.get(link.to), {});
  dagre.layout(graph);
  for (const item of items) {
    const { x, y } = graph.node(keys.get(item));
    Object.assign(item, { x, y });
  }
  for (const link of links) {
    link.points = graph.edge(keys.get(link.from), keys.get(link.to)).points.map((point) => ({ ...point }));
  }
  return graph.graph();
}

// A model repeats a few shapes of kernel many times, so each shape is placed once.
function placeInside(box, known) {
  const numbers = new Map(box.nodes.map((node, number) => [node.id, number]));
  const pairs = box.nodes.flatMap((node, to) =>
    data.feeders[node.id].filter((id) => numbers.has(id)).map((id) => [numbers.get(id), to]));
  const key = `${box.nodes.length}:${pairs.join(";")}`;
  if (!known.has(key)) {
    const items = box.nodes.map(() => ({ ...NODE }));
    const links = pairs.map(([from, to]) => ({ from: items[from], to: items[to] }));
    known.set(key, { items, links, ...(items.length ? placeInBands(items, links, 16) : { ...NODE, height: 0 }) });
  }
  box.inside = known.get(key);
  const framed = box.kernel !== undefined;
  box.width = box.inside.width + (framed ? 2 * FRAME.side : 0);
  box.height = box.inside.height + (framed ? FRAME.top + FRAME.side : 0);
}

// Items are in the order in which they run. A link between two bands is one curve.
function placeInBands(items, links, ranksep) {
  const band = new Map(items.map((item, number) => [item, Math.floor(number / BAND)]));
  const bands = Array.from({ length: Math.ceil(items.length / BAND) }, (_, number) =>
    ({ items: items.slice(number * BAND, (number + 1) * BAND), links: [] }));
  for (const link of links) {
    if (band.get(link.from) === band.get(link.to)) bands[band.get(link.from)].links.push(link);
  }
  for (const part of bands) Object.assign(part, place(part.items, part.links, ranksep));
  const width = Math.max(0, ...bands.map((part) => part.width));
  let top = 0;
  for (const part of bands) {
    for (const point of [...part.items, ...part.links.flatMap((link) => link.points)]) {
      point.x += (width - part.width) / 2;
      point.y += top;
    }
    top += part.height + ranksep;
  }
  for (const link of links) {
    const start = { x: link.from.x, y: link.from.y + link.from.height / 2 };
    const end = { x: link.to.x, y: link.to.y - link.to.height / 2 };
    const aside = end.y - start.y > 3 * ranksep ? width + ranksep : (start.x + end.x) / 2;
    const bend = Math.min(ranksep, (end.y - start.y) / 2);
    link.points ??= [start, { x: aside, y: start.y + bend }, { x: aside, y: end.y - bend }, end];
  }
  return { width, height: top - ranksep };
}

// Columns give a long model about the shape of a window. Links between them follow the gutters.
function placeInColumns(boxes, links) {
  const length = sum(boxes, (box) => box.height + GAP);
  const count = length > COLUMN.height ? Math.round(Math.sqrt(length / COLUMN.width)) : 1;
  let before = 0;
  for (const box of boxes) {
    box.column = Math.floor(count * before / length);
    before += box.height + GAP;
  }
  const inside = grouped(links, ({ from, to }) => (from.column === to.column ? from.column : null));
  const gutters = new Map();
  let [left, height] = [0, 0];
  for (const [column, items] of grouped(boxes, (box) => box.column)) {
    const own = inside.get(column) ?? [];
    const placed = placeInBands(items, own, GAP);
    for (const point of [...items, ...own.flatMap((link) => link.points)]) point.x += left;
    gutters.set(column, { left: left - COLUMN.gutter / 2, right: left + placed.width + COLUMN.gutter / 2 });
    left += placed.width + COLUMN.gutter;
    height = Math.max(height, placed.height);
  }
  for (const link of inside.get(null) ?? []) {
    const { from, to } = link;
    const [out, into] = [gutters.get(from.column).right, gutters.get(to.column).left];
    const [start, end] = [from.y + from.height / 2, to.y - to.height / 2];
    const [below, above] = [start + GAP / 2, end - GAP / 2];
    const across = into - out < 1 ? [] : [[out, -GAP], [into, -GAP]];
    const corners = [[from.x, start], [from.x, below], [out, below], ...across, [into, above], [to.x, above], [to.x, end]];
    Object.assign(link, { points: corners.map(([x, y]) => ({ x, y })), isAngular: true });
  }
  return { width: Math.max(0, left - COLUMN.gutter), height };
}

// A box is a kernel, or a node in no kernel that no edge between kernels stands for.
function layOut() {
  const boxes = data.kernels.map((kernel) =>
    ({ kernel, nodes: kernel.nodes.map((id) => data.nodes[id]), order: kernel.id }));
  const links = data.unfused.map((edge) =>
    ({ from: boxes[edge.from_kernel], to: boxes[edge.to_kernel], edge }));
  const boxOf = new Map();
  for (const node of data.nodes) {
    if (data.homes[node.id] !== null) boxOf.set(node.id, boxes[data.homes[node.id]]);
  }
  for (const node of data.loose.map((id) => data.nodes[id])) {
    const after = Math.max(-1, ...data.feeders[node.id].map((id) => boxOf.get(id)?.order ?? -1));
    boxOf.set(node.id, boxes[boxes.push({ nodes: [node], order: after + 1e-6 }) - 1]);
  }
  for (const [id, to] of boxOf) {
    for (const from of data.feeders[id].map((feeder) => boxOf.get(feeder))) {
      if (from !== to && !(from.kernel && to.kernel)) links.push({ from, to });
    }
  }
  const known = new Map();
  for (const box of boxes) placeInside(box, known);
  const extent = placeInColumns([...boxes].sort((a, b) => a.order - b.order), links);
  for (const fan of grouped(links, ({ from, to }) => `${from.order} ${to.order}`).values()) {
    const step = Math.min(FAN, NODE.width / fan.length);
    fan.forEach((link, number) => {
      for (const point of link.points) point.x += step * (number - (fan.length - 1) / 2);
    });
  }
  return { boxes, links, boxOf, ...extent };
}
