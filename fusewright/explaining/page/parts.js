// What the other scripts share. The model's text only ever becomes text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) element.append(child);
  return element;
}
const tagWith = (name, attributes, children) => fill(document.createElement(name), attributes, children);
const tag = (name, ...children) => tagWith(name, {}, children);
const button = (text, onclick) => Object.assign(tag("button", text), { onclick });
const link = (text, place) => tagWith("a", { href: `#${place}` }, [text]);

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return groups;
}
const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(1.024 * bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

function duration(seconds) {
  const [scale, unit] = seconds < 1e-3 ? [1e6, "µs"] : seconds < 1 ? [1e3, "ms"] : [1, "s"];
  const value = seconds * scale;
  return `${value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0)} ${unit}`;
}
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A kernel's cost is its time or, without a profile, its traffic.
const costOf = (kernel) => kernel.seconds ?? kernel.bytes;
const spellCost = data.profile ? duration : size;
const totalCost = sum(data.kernels, costOf) || 1;

// Kernels that call the same C functions are repeats of one layer.
const layerKey = (kernel) => kernel.functions?.join() || kernel.id;
const layers = grouped(data.kernels, layerKey);
const repeatsOf = (kernel) => layers.get(layerKey(kernel));

data.unfused.forEach((edge, id) => { edge.id = id; });
data.passes.forEach((pass, id) => { pass.id = id; });
