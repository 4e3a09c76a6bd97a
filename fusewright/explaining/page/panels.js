// What stands beside the graph. A view has its `content`, and the ids of what it marks there.
"use strict";

const MOST_LISTED = 50;

const nodeLink = (id) => (id === null ? "a copy" : link(data.nodes[id].name, `node-${id}`));
const kernelLink = (id) => link(`kernel ${id}`, `kernel-${id}`);
const passLink = (pass) => link(pass.name, `pass-${pass.id}`);
const note = (text) => tag("span", text);
const joined = (items) => items.flatMap((item, number) => (number ? [", ", item] : [item]));
const kernelsOf = (nodes) => [...new Set(nodes.flatMap((id) => data.nodes[id].kernels))];

function nodeRow(id) {
  const { op_type, recomputed, kernels, fate } = data.nodes[id];
  const where = kernels.length > 1 ? [note(recomputed ? ", recomputed in " : ", in parts in "), ...joined(kernels.map(kernelLink))] : [];
  return [nodeLink(id), note(` ${op_type}${kernels.length ? "" : `, ${fate}`}`), ...where];
}
const kernelRow = (kernel) => [kernelLink(kernel.id), note(` ${typesOf(kernel)}, ${spellCost(costOf(kernel))}`)];
const passRow = (pass) => [passLink(pass), note(` ${pass.matched} matched, ${pass.applied} applied`)];
const edgeRow = (edge) => [
  "From ", kernelLink(edge.from_kernel), " to ", kernelLink(edge.to_kernel), ": ",
  link(`${edge.type}, ${size(edge.bytes)}`, `edge-${edge.id}`), tag("br"),
  nodeLink(edge.from_node), " → ", nodeLink(edge.to_node), tagWith("p", { class: edge.verdict }, [edge.reason])];

function section(title, items, row) {
  if (!items.length) return [];
  const rows = (some) => some.map((item) => tagWith("li", {}, row(item)));
  const list = tagWith("ul", {}, rows(items.slice(0, MOST_LISTED)));
  const more = tag("li", note(`${MOST_LISTED} of ${items.length} are shown. `), button("Show all", () => {
    more.remove();
    fill(list, {}, rows(items.slice(MOST_LISTED)));
  }));
  if (items.length > MOST_LISTED) list.append(more);
  return [tag("h3", title), list];
}

const wordsOf = (match) => match.reason ?? match.choice;

// What `fuse` declined is listed as the edges left unfused.
function passSections(ids, kernel = null) {
  const own = new Set(ids);
  // A choice for another kernel may name a node that this one computes too.
  const isHere = (match) => (kernel === null || match.kernel === null
    ? match.nodes.some((id) => own.has(id)) : match.kernel === kernel);
  const found = data.passes.filter((pass) => pass.section !== "ub_fusion").flatMap((pass) =>
    [...grouped(pass.matches.filter(isHere), wordsOf).values()].map(([match]) => ({ pass, match })));
  const row = ({ pass, match }) => [passLink(pass), note(match.reason === null ? " " : " declined: "), wordsOf(match) ?? "applied"];
  const kinds = grouped(found, ({ match }) => kernel !== null && match.reason === null && match.choice !== null);
  return [...section("How it runs", kinds.get(true) ?? [], row), ...section("Passes", kinds.get(false) ?? [], row)];
}

function costLines(kernel) {
  const lines = [`${size(kernel.bytes)} of memory traffic`];
  if (data.profile) lines[0] = `${duration(kernel.seconds)}, ${percent(kernel.seconds / totalCost)} of the time; ${lines[0]}`;
  if (kernel.roofline !== null) {
    const [peak, amount, unit] = kernel.bound === "arithmetic"
      ? ["FMA peak", kernel.operations, "GFLOP/s"] : ["memory bandwidth", kernel.bytes, "GB/s"];
    const isCached = kernel.roofline > 1 && kernel.bound === "memory";
    const cause = isCached ? "since its tensors are in the caches" : "which binds it";
    lines.push(`${(amount / kernel.seconds / 1e9).toFixed(1)} ${unit}: ${percent(kernel.roofline, 0)} of the ${peak}, ${cause}`);
  }
  return lines.map((line) => tag("p", line));
}

function kernelView(kernel) {
  const { id, functions } = kernel;
  const others = repeatsOf(kernel).length - 1;
  const shared = others ? [", shared with ", link(counted(others, "other kernel"), `layer-${id}`)] : [];
  const content = [tag("h2", `Kernel ${id}`), ...costLines(kernel),
    ...(functions?.length ? [tag("p", `In C: ${functions.join(", ")}`, ...shared)] : []),
    ...section("Nodes", kernel.nodes, nodeRow),
    ...section("Edges in", data.unfused.filter((edge) => edge.to_kernel === id), edgeRow),
    ...section("Edges out", data.unfused.filter((edge) => edge.from_kernel === id), edgeRow),
    ...passSections(kernel.nodes, id), ...codeSection(id)];
  return { content, kernels: [id] };
}

function layerView(kernel) {
  const kernels = repeatsOf(kernel);
  const cost = sum(kernels, costOf);
  const content = [tag("h2", `${counted(kernels.length, "kernel")} of ${typesOf(kernel)}`),
    tag("p", `${spellCost(cost)} together, ${percent(cost / totalCost)} of the whole`), kernelTable(kernels.map((k) => [k]))];
  return { content, kernels: kernels.map((k) => k.id) };
}

function nodeView(node) {
  const home = data.homes[node.id];
  const readers = data.nodes.filter((other) => other.inputs.includes(node.id)).map((other) => other.id);
  const passing = data.unfused.filter((edge) => edge.via.includes(node.id));
  const fate = home === null ? [`${node.fate}: ${node.detail}`] : [node.recomputed ? "recomputed in " : "in ", ...joined(node.kernels.map(kernelLink))];
  const rest = home === null ? passSections([node.id]) : [tag("hr"), ...kernelView(data.kernels[home]).content];
  const content = [tag("h2", node.name), tag("p", `${node.op_type}, `, ...fate),
    ...section("Reads", node.inputs, nodeRow), ...section("Read by", readers, nodeRow),
    ...section("Edges that pass through it", passing, edgeRow), ...rest];
  return { content, nodes: [node.id], kernels: home === null ? [] : [home], edges: passing.map((edge) => edge.id) };
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function edgeView(edge) {
  const ends = [edge.from_node, edge.to_node].filter((id) => id !== null);
  const content = [tag("h2", edge.tensor ?? "A tensor"), tag("ul", tag("li", ...edgeRow(edge))), ...section("Through", edge.via, nodeRow)];
  if (edge.verdict === "unprofitable" && ends.length === 2) {
    const flags = tagWith("pre", { class: "wrapped" }, [`--profile --fuse=${quoted(ends.map((id) => data.nodes[id].name).join())}`]);
    content.push(tag("h3", "To time it fused, give explain"), flags, tag("nav", copyButton(flags)));
  }
  return { content, kernels: [edge.from_kernel, edge.to_kernel], nodes: ends, edges: [edge.id] };
}

function passView(pass) {
  const row = (match) => [...joined(match.nodes.map(nodeLink)),
    ...(match.kernel === null ? [] : [note(" in "), kernelLink(match.kernel)]), ...(wordsOf(match) ? [tag("p", wordsOf(match))] : [])];
  const outcomes = grouped(pass.matches, (match) => (match.reason === null ? "Applied" : "Declined"));
  const nodes = pass.matches.flatMap((match) => match.nodes);
  const content = [tag("h2", pass.name), tag("p", `${pass.matched} matched, ${pass.applied} applied`),
    ...[...outcomes].flatMap(([title, matches]) => section(title, matches, row))];
  return { content, nodes, kernels: kernelsOf(nodes), mark: "found" };
}

function overview() {
  const undrawn = data.nodes.filter((node) => !layout.boxOf.has(node.id)).map((node) => node.id);
  const title = data.profile ? `${duration(data.profile.seconds)} in ${counted(data.kernels.length, "kernel")}` : "Overview";
  const content = [tag("h2", title), ...data.headline.slice(1).map((line) => tag("p", line.replace(/(\d) us\b/, "$1 µs"))),
    ...(data.trial ? [tag("h3", "What if"), tagWith("pre", { class: "wrapped" }, [data.trial])] : []),
    ...allKernels(), ...section("Passes", data.passes.filter((pass) => pass.matched), passRow),
    ...section("In no kernel, and not drawn", undrawn, nodeRow)];
  return { content, isWhole: true };
}

// The items that have `wanted` in one of their texts: first those named just so, then by prefix.
function ranked(items, wanted, namesOf, moreOf) {
  const rank = (item) => {
    const names = namesOf(item).map((name) => name.toLowerCase());
    const has = (text) => text?.toLowerCase().includes(wanted);
    return [names.includes(wanted), names.some((name) => name.startsWith(wanted)), names.some(has) || moreOf(item).some(has)].indexOf(true);
  };
  return items.map((item) => ({ item, rank: rank(item) })).filter(({ rank }) => rank >= 0).sort((a, b) => a.rank - b.rank);
}

function searchView(text) {
  const wanted = text.trim().toLowerCase();
  const number = Number(/^(?:kernel\s*)?(\d+)$/.exec(wanted)?.[1]);
  const hits = {
    Nodes: ranked(data.nodes, wanted, (node) => [node.name], (node) => [node.op_type, node.detail]),
    Kernels: data.kernels[number] ? [{ item: data.kernels[number], rank: 0 }] : ranked(data.kernels, wanted, (kernel) => kernel.functions ?? [], () => []),
    Passes: ranked(data.passes, wanted, (pass) => [pass.name], (pass) => pass.matches.map(wordsOf)),
    Edges: ranked(data.unfused, wanted, (edge) => [edge.tensor ?? ""], (edge) => [edge.reason]),
  };
  const rows = { Nodes: (node) => nodeRow(node.id), Kernels: kernelRow, Passes: passRow, Edges: edgeRow };
  const kinds = Object.keys(hits).filter((kind) => hits[kind].length).sort((a, b) => hits[a][0].rank - hits[b][0].rank);
  const items = (kind) => hits[kind].map(({ item }) => item);
  const [nodes, kernels] = ["Nodes", "Kernels"].map((kind) => items(kind).map((item) => item.id));
  const content = [tag("h2", `${sum(kinds, (kind) => hits[kind].length)} found`), ...kinds.flatMap((kind) => section(kind, items(kind), rows[kind]))];
  const places = { Nodes: "node", Kernels: "kernel", Passes: "pass", Edges: "edge" };
  const best = kinds.length ? `${places[kinds[0]]}-${items(kinds[0])[0].id}` : null;
  return { content, nodes, kernels: [...kernels, ...kernelsOf(nodes)], mark: "found", best };
}

// `place` is the address's fragment, such as "kernel-3", "pass-2" or "q=relu".
function viewOf(place) {
  const text = new URLSearchParams(place).get("q");
  if (text?.trim()) return { ...searchView(text), text };
  const [kind, number] = place.split("-");
  const [items, view] = new Map([
    ["kernel", [data.kernels, kernelView]], ["layer", [data.kernels, layerView]], ["node", [data.nodes, nodeView]],
    ["edge", [data.unfused, edgeView]], ["pass", [data.passes, passView]],
  ]).get(kind) ?? [[]];
  return items[Number(number)] ? view(items[Number(number)]) : overview();
}
