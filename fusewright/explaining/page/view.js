// Draws the graph and the panel beside it. The model's text only ever becomes text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const layout = layOut(data);
const [svg, scene, panel, search] = ["graph", "scene", "panel", "search"].map(byId);
const MOST_LISTED = 100;
const camera = { x: 0, y: 0, scale: 1 };
const nodeShapes = data.nodes.map(() => []);
let codeTab = "Fusion IR";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const tag = (name, ...children) => fill(document.createElement(name), {}, children);
const shape = (name, attributes, ...children) =>
  fill(document.createElementNS(svg.namespaceURI, name), attributes, children);

function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}
const time = (kernel) => (kernel.seconds === null ? "" : ` · ${(kernel.seconds * 1e6).toFixed(1)} µs`);
const tail = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

// The graph

function curve(points) {
  const bends = points.slice(1, -1).map((point, number) => {
    const next = points[number + 2];
    return `Q${point.x} ${point.y} ${(point.x + next.x) / 2} ${(point.y + next.y) / 2}`;
  });
  return `M${points[0].x} ${points[0].y}${bends.join("")}L${points.at(-1).x} ${points.at(-1).y}`;
}

function drawNode(node, { x, y }) {
  const group = shape("g",
    { class: node.kernels.length ? "node" : "node outside", "data-go": `node-${node.id}`, transform: `translate(${x} ${y})` },
    shape("title", {}, node.name),
    shape("rect", { x: -NODE.width / 2, y: -NODE.height / 2, ...NODE, rx: 4 }),
    shape("text", { class: "type", y: -2 }, tail(node.op_type, 21)),
    shape("text", { class: "name", y: 11 }, tail(node.name, 25)));
  nodeShapes[node.id].push(group);
  return group;
}

function drawBox(box) {
  const { kernel, width, height, inside } = box;
  const content = shape("g", kernel ? { transform: `translate(${FRAME.side} ${FRAME.top})` } : {});
  for (const link of inside.links) content.append(shape("path", { class: "edge", d: curve(link.points) }));
  box.nodes.forEach((node, number) => content.append(drawNode(node, inside.items[number])));
  box.shape = shape("g", { transform: `translate(${box.x - width / 2} ${box.y - height / 2})` }, content);
  if (kernel) {
    fill(box.shape, { class: "kernel", "data-go": `kernel-${kernel.id}` }, []).prepend(
      shape("rect", { width, height, rx: 8 }),
      shape("text", { x: FRAME.side, y: 16 }, `Kernel ${kernel.id}${time(kernel)}`));
  }
  return box.shape;
}

function drawLink({ points, edge }) {
  const d = curve(points);
  if (!edge) return shape("path", { class: "edge", d });
  return shape("g", { "data-go": `kernel-${edge.to_kernel}` }, shape("title", {}, edge.reason),
    shape("path", { class: "edge unfused", d }), shape("path", { class: "reach", d }));
}

function move(change) {
  Object.assign(camera, change);
  scene.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
}

function zoom(factor, x = svg.clientWidth / 2, y = svg.clientHeight / 2) {
  const scale = Math.min(3, Math.max(0.02, camera.scale * factor));
  const ratio = scale / camera.scale;
  move({ scale, x: x - (x - camera.x) * ratio, y: y - (y - camera.y) * ratio });
}

function reveal(element) {
  const [found, frame] = [element, svg].map((item) => item.getBoundingClientRect());
  const outside = found.top < frame.top || found.bottom > frame.bottom
    || found.left < frame.left || found.right > frame.right;
  if (outside) {
    move({
      x: camera.x + (frame.left + frame.right - found.left - found.right) / 2,
      y: camera.y + frame.top + Math.max(16, (frame.height - found.height) / 2) - found.top,
    });
  }
}

function mark(name, elements) {
  for (const old of scene.querySelectorAll(`.${name}`)) old.classList.remove(name);
  for (const element of elements) element.classList.add(name);
}

// The panel

const link = (text, place) => fill(tag("a", text), { href: `#${place}` }, []);
const nodeLink = (id) => (id === null ? "a copy" : link(data.nodes[id].name, `node-${id}`));
const kernelLink = (id) => link(`Kernel ${id}`, `kernel-${id}`);
const nodeRow = (id) => [nodeLink(id), tag("span", ` ${data.nodes[id].op_type}`)];
const edgeRow = (edge) => [nodeLink(edge.from_node), " → ", nodeLink(edge.to_node),
  tag("span", ` ${size(edge.bytes)}`), tag("p", edge.reason)];

function section(title, items, row) {
  if (!items.length) return [];
  const rows = items.slice(0, MOST_LISTED).map((item) => tag("li", ...row(item)));
  if (items.length > rows.length) rows.push(tag("li", `and ${items.length - rows.length} more; search for them`));
  return [tag("h3", title), tag("ul", ...rows)];
}

// What `fuse` declined is listed as the edges left unfused.
function passSection(ids, kernel = null) {
  const own = new Set(ids);
  // A choice for another kernel may name a node that this one computes too.
  const isHere = (match) => (kernel === null || match.kernel === null
    ? match.nodes.some((id) => own.has(id)) : match.kernel === kernel);
  const matches = data.passes.filter((pass) => pass.section !== "ub_fusion").flatMap((pass) =>
    pass.matches.filter(isHere).map((match) =>
      [pass.name, match.reason === null ? " applied" : " declined", match.reason ?? match.choice]));
  const distinct = [...new Map(matches.map((match) => [`${match}`, match])).values()];
  return section("Passes", distinct, ([name, outcome, words]) =>
    [name, tag("span", outcome), ...(words ? [tag("p", words)] : [])]);
}

function codeSection(id) {
  const texts = {
    "Fusion IR": data.fusion[id] || "This kernel is made on the way to loops.",
    "Loop IR": data.loop[id],
    C: data.c[id].map((piece) => data.pieces[piece]).join("\n"),
  };
  const code = tag("pre");
  const buttons = Object.keys(texts).map((name) => tag("button", name));
  const choose = (name) => {
    code.textContent = texts[codeTab = name];
    for (const button of buttons) button.setAttribute("aria-pressed", button.textContent === name);
  };
  for (const button of buttons) button.onclick = () => choose(button.textContent);
  choose(codeTab);
  return [tag("nav", ...buttons), code];
}

function kernelPanel(id) {
  const kernel = data.kernels[id];
  const edges = data.unfused.filter((edge) => edge.from_kernel === id || edge.to_kernel === id);
  return [tag("h2", `Kernel ${id}`), tag("p", `${size(kernel.bytes)} of memory traffic${time(kernel)}`),
    ...section("Nodes", kernel.nodes, nodeRow), ...section("Edges left unfused", edges, edgeRow),
    ...codeSection(id), ...passSection(kernel.nodes, id)];
}

function nodePanel(id) {
  const node = data.nodes[id];
  if (node.kernels.length) {
    const others = node.kernels.filter((kernel) => kernel !== data.homes[id]);
    return [...kernelPanel(data.homes[id]), ...section(`${node.name} is also in`, others, (k) => [kernelLink(k)])];
  }
  const readers = data.nodes.filter((other) => other.inputs.includes(id)).map((other) => other.id);
  return [tag("h2", node.name), tag("p", `${node.op_type}, ${node.fate}: ${node.detail}`),
    ...section("Reads", node.inputs, nodeRow), ...section("Read by", readers, nodeRow), ...passSection([id])];
}

function overviewPanel() {
  const cost = (kernel) => kernel.seconds ?? kernel.bytes;
  const heaviest = [...data.kernels].sort((a, b) => cost(b) - cost(a)).slice(0, 10);
  const undrawn = data.nodes.filter((node) => !layout.boxOf.has(node.id));
  return [tag("h2", "Overview"), tag("p", data.headline[1]),
    tag("p", "Click a kernel for its code, and for why the orange edges around it are left unfused."),
    ...section(heaviest[0]?.seconds === null ? "Most traffic" : "Most time", heaviest,
      (kernel) => [kernelLink(kernel.id), tag("span", ` ${size(kernel.bytes)}${time(kernel)}`)]),
    ...section("Passes", data.passes.filter((pass) => pass.matched),
      (pass) => [pass.name, tag("span", ` ${pass.matched} matched, ${pass.applied} applied`)]),
    ...section("Folded or dead, and not drawn", undrawn, (node) => [...nodeRow(node.id), tag("span", `, ${node.fate}`)])];
}

function present(children) {
  panel.replaceChildren(...children);
  panel.scrollTop = 0;
}

// `place` is the address's fragment, such as "kernel-3" or "node-12".
function show(place) {
  const [kind, number] = place.split("-");
  const id = Number(number);
  let chosen = [];
  if (kind === "kernel" && data.kernels[id]) {
    present(kernelPanel(id));
    chosen = [layout.boxes[id].shape];
  } else if (kind === "node" && data.nodes[id]) {
    present(nodePanel(id));
    const home = layout.boxOf.get(id)?.shape;
    chosen = home ? [...nodeShapes[id].filter((item) => home.contains(item)), home] : [];
  } else {
    present(overviewPanel());
  }
  mark("chosen", chosen);
  if (chosen.length) reveal(chosen[0]);
}

function go(place) {
  history.pushState(null, "", `#${place}`);
  show(place);
}

function find() {
  const wanted = search.value.trim().toLowerCase();
  const has = (...texts) => wanted && texts.some((text) => text.toLowerCase().includes(wanted));
  const nodes = data.nodes.filter((node) => has(node.name, node.op_type));
  const edges = data.unfused.filter((edge) => has(edge.reason));
  mark("found", nodes.flatMap((node) => nodeShapes[node.id]));
  present(!wanted ? overviewPanel() : [tag("h2", `${nodes.length + edges.length} found`),
    ...section("Nodes", nodes, (node) => nodeRow(node.id)), ...section("Edges left unfused", edges, edgeRow)]);
  return nodes;
}

// Wiring

document.title = `${data.model} · fusewright explain`;
byId("model").textContent = data.model;
byId("headline").textContent = `${data.headline[0]}. ${data.headline[2]}.`;
for (const item of layout.links) scene.append(drawLink(item));
for (const box of layout.boxes) scene.append(drawBox(box));
const first = layout.boxes.reduce((a, b) => (b.y < a.y ? b : a), layout.boxes[0] ?? { x: 0 });
move({ x: svg.clientWidth / 2 - first.x, y: 16 });

let dragged = 0;
svg.onpointerdown = () => { dragged = 0; };
svg.onpointermove = (event) => {
  if (!event.buttons) return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  move({ x: camera.x + event.movementX, y: camera.y + event.movementY });
};
svg.onclick = (event) => {
  if (dragged < 5) go(event.target.closest("[data-go]")?.dataset.go ?? "");
};
svg.addEventListener("wheel", (event) => {
  event.preventDefault();
  const frame = svg.getBoundingClientRect();
  if (event.ctrlKey) zoom(Math.exp(-event.deltaY / 300), event.clientX - frame.left, event.clientY - frame.top);
  else move({ x: camera.x - event.deltaX, y: camera.y - event.deltaY });
}, { passive: false });
byId("zoom-in").onclick = () => zoom(1.4);
byId("zoom-out").onclick = () => zoom(1 / 1.4);
byId("overview").onclick = () => go("");
search.oninput = find;
search.onkeydown = (event) => {
  const [node] = event.key === "Enter" ? find() : [];
  if (node) go(`node-${node.id}`);
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.select();
};
window.onpopstate = () => show(location.hash.slice(1));
show(location.hash.slice(1));
