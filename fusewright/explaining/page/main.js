// Opens views, keeps them in the browser's history, and answers the mouse and the keyboard.
"use strict";

const [panel, search] = ["panel", "search"].map(byId);
const KEY_STEP = 80;
const ZOOM_STEP = 1.4;
// Pixels. A press that moves further is a drag, and no click.
const CLICK_SLACK = 5;
// Pixels of the wheel that zoom by a factor of e.
const WHEEL_ZOOM = 300;
// Where the camera and the panel were when each place was left, for Back and Forward.
const left = new Map();
let [here, view] = [null, null];

function show(place, isReturn) {
  if (here !== null) left.set(here, { camera: { ...camera }, scrollTop: panel.scrollTop });
  [here, view] = [place, viewOf(place)];
  const then = isReturn && left.get(place);
  panel.replaceChildren(...view.content);
  panel.scrollTop = then ? then.scrollTop : 0;
  if (search.value !== (view.text ?? "")) search.value = view.text ?? "";
  for (const name of ["chosen", "found"]) mark(name, name === (view.mark ?? "chosen") ? view : {});
  const loose = (view.nodes ?? []).map((id) => layout.boxOf.get(id)).filter((box) => box && !box.kernel);
  if (then) move(then.camera);
  else if (view.isWhole) fit();
  else reveal([...(view.kernels ?? []).map((id) => layout.boxes[id]), ...loose]);
}

// A link's own "#place" would lead out of a notebook's frame, whose base is the notebook.
function go(place, replaces = false) {
  const address = `${location.href.split("#")[0]}#${place}`;
  history[replaces || place === here ? "replaceState" : "pushState"](null, "", address);
  show(place, false);
}

function step(by) {
  const id = (view.kernels?.[0] ?? (by > 0 ? -1 : data.kernels.length)) + by;
  if (data.kernels[id]) go(`kernel-${id}`);
}

const GRAPH_KEYS = new Map(Object.entries({
  ArrowLeft: () => pan(KEY_STEP, 0),
  ArrowRight: () => pan(-KEY_STEP, 0),
  ArrowUp: () => pan(0, KEY_STEP),
  ArrowDown: () => pan(0, -KEY_STEP),
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: () => fit(),
  n: () => step(1),
  p: () => step(-1),
  "/": () => { search.focus(); search.select(); },
  Escape: () => go(""),
}));

document.onkeydown = (event) => {
  const scrollsPanel = event.key.startsWith("Arrow") && panel.contains(event.target);
  if (event.target === search || scrollsPanel || event.ctrlKey || event.metaKey || event.altKey) return;
  if (GRAPH_KEYS.has(event.key)) {
    event.preventDefault();
    GRAPH_KEYS.get(event.key)();
  }
};

let dragged = 0;
svg.onpointerdown = () => { dragged = 0; };
svg.onpointermove = (event) => {
  if (!event.buttons) return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  pan(event.movementX, event.movementY);
};
svg.onclick = (event) => {
  const place = event.target.closest("[data-go]")?.dataset.go;
  if (place && dragged < CLICK_SLACK) go(place);
};
svg.addEventListener("wheel", (event) => {
  event.preventDefault();
  const frame = svg.getBoundingClientRect();
  if (event.ctrlKey) zoom(Math.exp(-event.deltaY / WHEEL_ZOOM), event.clientX - frame.left, event.clientY - frame.top);
  else pan(-event.deltaX, -event.deltaY);
}, { passive: false });
panel.onclick = (event) => {
  const anchor = event.target.closest("a");
  if (!anchor || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(anchor.getAttribute("href").slice(1));
};
byId("zoom-in").onclick = () => zoom(ZOOM_STEP);
byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
byId("overview").onclick = () => go("");
// All the letters of one search are one step in the history.
search.oninput = () => go(`${new URLSearchParams({ q: search.value })}`, here.startsWith("q="));
search.onkeydown = (event) => {
  if (event.key === "Enter" && view.best) {
    go(view.best);
    svg.focus();
  }
};
window.onpopstate = () => show(location.hash.slice(1), true);
window.onresize = () => (view.isWhole ? fit() : move({}));

document.title = `${data.model} · fusewright explain`;
byId("model").textContent = data.model;
byId("headline").textContent = `${data.headline[0]}, for ${data.target}${data.profile ? ` · ${duration(data.profile.seconds)}` : ""}`;
byId("scale").textContent = `${data.profile ? "time" : "traffic"}, up to ${spellCost(mostCost)}`;
drawGraph();
fit();
show(location.hash.slice(1), false);
