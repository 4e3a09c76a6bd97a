// The table of all kernels.
"use strict";

const order = { column: data.profile ? "Time" : "Traffic", isReversed: false, sumsLayers: true };

function typesOf(kernel) {
  return [...new Set(kernel.nodes.map((id) => data.nodes[id].op_type))].join(" ") || "a copy";
}

// A row's share of the roofline is that of its kernels, weighted by their time.
function rowOf(kernels) {
  const cost = sum(kernels, costOf);
  const isKnown = cost > 0 && kernels.every((kernel) => kernel.roofline !== null);
  const roofline = isKnown ? sum(kernels, (kernel) => kernel.roofline * kernel.seconds) / cost : null;
  return { first: kernels[0], count: kernels.length, cost, traffic: sum(kernels, (kernel) => kernel.bytes), roofline };
}

function nameCell({ first, count }) {
  const name = count > 1 ? link(`${first.id} ×${count}`, `layer-${first.id}`) : link(`${first.id}`, `kernel-${first.id}`);
  const names = first.nodes.map((id) => data.nodes[id].name).join("\n");
  return tagWith("td", { title: names }, [name, tag("span", ` ${typesOf(first)}`)]);
}

function rooflineCell({ roofline, first }) {
  if (roofline === null) return tag("td");
  return tag("td", percent(roofline, 0), tag("span", first.bound === "arithmetic" ? " FMA" : " mem"));
}

// `rank` puts first what a reader looks for: the dearest, or the furthest from the roofline.
const COLUMNS = [
  { title: "Kernel", direction: 1, rank: (row) => row.first.id, cell: nameCell },
  { title: "Time", needsProfile: true, direction: -1, rank: (row) => row.cost, cell: (row) => tag("td", duration(row.cost)) },
  {
    title: "Share",
    direction: -1,
    rank: (row) => row.cost,
    cell: (row, most) => tagWith("td", { class: "share", style: `--heat: ${percent(row.cost / most)}` }, [percent(row.cost / totalCost)]),
  },
  { title: "Traffic", direction: -1, rank: (row) => row.traffic, cell: (row) => tag("td", size(row.traffic)) },
  { title: "Roofline", needsProfile: true, direction: 1, rank: (row) => row.roofline ?? Number.MAX_VALUE, cell: rooflineCell },
].filter((column) => data.profile || !column.needsProfile);

// `groups` gives the kernels of each row.
function kernelTable(groups) {
  const table = tag("table");
  const draw = () => {
    const { rank, direction, title: sorted } = COLUMNS.find((column) => column.title === order.column);
    const sign = order.isReversed ? -direction : direction;
    const rows = groups.map(rowOf).sort((a, b) => sign * (rank(a) - rank(b)));
    const most = rows.reduce((found, row) => Math.max(found, row.cost), 0) || 1;
    const heads = COLUMNS.map(({ title }, number) => tagWith("th",
      title === sorted ? { "aria-sort": sign > 0 ? "ascending" : "descending" } : {},
      [button(title, () => {
        Object.assign(order, { column: title, isReversed: title === sorted && !order.isReversed });
        draw();
        table.querySelectorAll("th button")[number].focus();
      })]));
    const lines = rows.map((row) => tag("tr", ...COLUMNS.map((column) => column.cell(row, most))));
    table.replaceChildren(tag("thead", tag("tr", ...heads)), tagWith("tbody", {}, lines));
  };
  draw();
  return table;
}

function allKernels() {
  const table = () => kernelTable(order.sumsLayers ? [...layers.values()] : data.kernels.map((kernel) => [kernel]));
  const box = Object.assign(tag("input"), { type: "checkbox", checked: order.sumsLayers });
  const holder = tag("div", table());
  box.onchange = () => {
    order.sumsLayers = box.checked;
    holder.replaceChildren(table());
  };
  return [tag("h3", "Kernels"), tag("label", box, " Sum repeated layers"), holder];
}
