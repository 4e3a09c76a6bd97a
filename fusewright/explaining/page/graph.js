// Draws the graph, and moves the camera over it.
"use strict";

const layout = layOut();
const [svg, scene] = ["graph", "scene"].map(byId);
const camera = { x: 0, y: 0, scale: 1 };
// Below this scale no text can be read, so a kernel is its number, and then only its colour.
const [READABLE, NUMBERED] = [0.3, 0.1];
const MARGIN = 16;
const LARGEST_SCALE = 3;
// The camera stays if it shows an area at this share of the scale that would fit it, or more.
const LARGE_ENOUGH = 0.6;
const nodeShapes = data.nodes.map(() => []);
const edgeShapes = [];
const mostCost = data.kernels.reduce((most, kernel) => Math.max(most, costOf(kernel)), 0);

const shape = (name, attributes, ...children) =>
  fill(document.createElementNS(svg.namespaceURI, name), attributes, children);
const tail = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

function curve({ points, isAngular }) {
  if (isAngular) return `M${points.map(({ x, y }) => `${x} ${y}`).join("L")}`;
  const bends = points.slice(1, -1).map((point, number) => {
    const next = points[number + 2];
    return `Q${point.x} ${point.y} ${(point.x + next.x) / 2} ${(point.y + next.y) / 2}`;
  });
  return `M${points[0].x} ${points[0].y}${bends.join("")}L${points.at(-1).x} ${points.at(-1).y}`;
}

function drawNode(node, { x, y }) {
  const kind = node.recomputed ? "node recomputed" : node.kernels.length ? "node" : "node outside";
  const type = node.recomputed ? `${tail(node.op_type, 9)}, recomputed` : tail(node.op_type, 21);
  const group = shape("g", { class: kind, "data-go": `node-${node.id}`, transform: `translate(${x} ${y})` },
    shape("title", {}, node.name),
    shape("rect", { x: -NODE.width / 2, y: -NODE.height / 2, ...NODE, rx: 4 }),
    shape("text", { class: "type", y: -2 }, type),
    shape("text", { class: "name", y: 11 }, tail(node.name, 25)));
  nodeShapes[node.id].push(group);
  return group;
}

function drawBox(box) {
  const { kernel, width, height, inside } = box;
  const content = shape("g", kernel ? { transform: `translate(${FRAME.side} ${FRAME.top})` } : {});
  for (const link of inside.links) content.append(shape("path", { class: "edge", d: curve(link) }));
  box.nodes.forEach((node, number) => content.append(drawNode(node, inside.items[number])));
  box.shape = shape("g", { transform: `translate(${box.x - width / 2} ${box.y - height / 2})` }, content);
  if (kernel) {
    const label = `Kernel ${kernel.id} · ${spellCost(costOf(kernel))}`;
    const style = `--heat: ${percent(costOf(kernel) / (mostCost || 1))}`;
    content.append(shape("text", { class: "label", y: -8 }, label));
    fill(box.shape, { class: "kernel", "data-go": `kernel-${kernel.id}`, style }, [])
      .prepend(shape("title", {}, label), shape("rect", { width, height, rx: 8 }),
        shape("text", { class: "numeral", x: width / 2, y: height / 2 }, `${kernel.id}`));
    box.detail = content;
  }
  return box.shape;
}

function drawLink(link) {
  const [d, { edge }] = [curve(link), link];
  if (!edge) return shape("path", { class: "edge", d });
  const title = `Kernel ${edge.from_kernel} → kernel ${edge.to_kernel}, ${edge.type}\n${edge.reason}`;
  edgeShapes[edge.id] = shape("g", { class: edge.verdict, "data-go": `edge-${edge.id}` },
    shape("title", {}, title), shape("path", { class: "edge unfused", d }), shape("path", { class: "reach", d }));
  return edgeShapes[edge.id];
}

function drawGraph() {
  for (const link of layout.links) scene.append(drawLink(link));
  for (const box of layout.boxes) {
    scene.append(drawBox(box));
    box.detail?.classList.add("hidden");
  }
}

// The camera

function bounds(boxes) {
  const edge = (pick, at) => boxes.map(at).reduce((a, b) => pick(a, b));
  const [left, right] = [edge(Math.min, (b) => b.x - b.width / 2), edge(Math.max, (b) => b.x + b.width / 2)];
  const [top, bottom] = [edge(Math.min, (b) => b.y - b.height / 2), edge(Math.max, (b) => b.y + b.height / 2)];
  return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
}

// Whether the window shows any of a box or, with a `reach` of -1, all of it.
function isInView({ x, y, width, height }, frame, reach) {
  const fits = (at, length, offset, room) =>
    Math.abs(at * camera.scale + offset - room / 2) < (room + reach * length * camera.scale) / 2;
  return fits(x, width, camera.x, frame.width) && fits(y, height, camera.y, frame.height);
}

// Only the nodes that can be read are shown, which keeps a large model quick.
function move(change) {
  const frame = svg.getBoundingClientRect();
  Object.assign(camera, change);
  scene.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
  const isFar = camera.scale < READABLE;
  scene.classList.toggle("far", isFar);
  scene.classList.toggle("numbered", isFar && camera.scale > NUMBERED);
  for (const box of layout.boxes) box.detail?.classList.toggle("hidden", isFar || !isInView(box, frame, 1));
}

const pan = (x, y) => move({ x: camera.x + x, y: camera.y + y });

function scaleFor({ width, height }) {
  const frame = svg.getBoundingClientRect();
  return Math.max(1e-4, Math.min(1, (frame.width - 2 * MARGIN) / width, (frame.height - 2 * MARGIN) / height));
}
const whole = { x: layout.width / 2, y: (layout.height - GAP) / 2, width: layout.width + GAP, height: layout.height + 2 * GAP };

function fit(area = whole) {
  const [frame, scale] = [svg.getBoundingClientRect(), scaleFor(area)];
  move({ scale, x: frame.width / 2 - area.x * scale, y: frame.height / 2 - area.y * scale });
}

function zoom(factor, x = svg.getBoundingClientRect().width / 2, y = svg.getBoundingClientRect().height / 2) {
  const scale = Math.min(LARGEST_SCALE, Math.max(scaleFor(whole) / 2, camera.scale * factor));
  const ratio = scale / camera.scale;
  move({ scale, x: x - (x - camera.x) * ratio, y: y - (y - camera.y) * ratio });
}

function reveal(boxes) {
  if (!boxes.length) return;
  const area = bounds(boxes);
  const isLarge = camera.scale >= LARGE_ENOUGH * scaleFor(area);
  if (!isLarge || !isInView(area, svg.getBoundingClientRect(), -1)) fit(area);
}

// `name` is "chosen" or "found". The others are lists of ids.
function mark(name, { kernels = [], nodes = [], edges = [] }) {
  for (const old of scene.querySelectorAll(`.${name}`)) old.classList.remove(name);
  const shapes = [kernels.map((id) => layout.boxes[id].shape), nodes.flatMap((id) => nodeShapes[id]), edges.map((id) => edgeShapes[id])];
  for (const element of shapes.flat()) element.classList.add(name);
}
