// A kernel's code at each level.
"use strict";

const codeView = { tab: "Fusion", wraps: false };
const TOKENS = new RegExp([
  /(?<comment>\/\*[^]*?\*\/|\/\/.*)/,
  /(?<string>"(?:\\.|[^"\\\n])*")/,
  /(?<value>[%@]\w+|\bfw_\w+)/,
  /(?<keyword>\b(?:[a-z]+\.[a-z_]+|for|if|else|return|break|const|restrict|static|void|char|float|double|u?int(?:\d+_t)?)\b)/,
  /(?<number>\b\d[\w.]*)/,
].map((part) => part.source).join("|"), "g");

function* highlighted(text) {
  let done = 0;
  for (const match of text.matchAll(TOKENS)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    yield text.slice(done, match.index);
    yield tagWith("span", { class: kind }, [match[0]]);
    done = match.index + match[0].length;
  }
  yield text.slice(done);
}

// The clipboard's own interface is refused inside a notebook's frame, and this is not.
function copyButton(code) {
  const copy = button("Copy", () => {
    getSelection().selectAllChildren(code);
    const isCopied = document.execCommand("copy");
    copy.textContent = isCopied ? "Copied" : "Press Ctrl+C";
    if (isCopied) getSelection().removeAllRanges();
    setTimeout(() => { copy.textContent = "Copy"; }, 1500);
  });
  return copy;
}

function codeSection(id) {
  const code = tag("pre");
  const tabs = Object.keys(data.code).map((name) => button(name, () => choose(name)));
  const wrap = fill(button("Wrap", () => setWrap(!codeView.wraps)), { class: "wrap" }, []);
  function choose(name) {
    codeView.tab = name;
    const text = data.code[name][id].map((piece) => data.pieces[piece]).join("\n");
    code.replaceChildren();
    fill(code, {}, highlighted(text || "This kernel is made on the way to loops."));
    for (const tab of tabs) tab.setAttribute("aria-pressed", tab.textContent === name);
  }
  function setWrap(wraps) {
    codeView.wraps = code.classList.toggle("wrapped", wraps);
    wrap.setAttribute("aria-pressed", wraps);
  }
  choose(codeView.tab);
  setWrap(codeView.wraps);
  return [tag("nav", ...tabs, wrap, copyButton(code)), code];
}
