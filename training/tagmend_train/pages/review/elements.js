// Building elements. Strings become text nodes, never markup, so users' text stays text.

const $ = (selector, within = document) => within.querySelector(selector);

function element(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function button(className, onClick, ...children) {
  const node = element("button", className, ...children);
  node.addEventListener("click", onClick);
  return node;
}

const tagName = (tag) => element("b", "tag", tag);
const numeral = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${numeral(count)} ${noun}${count === 1 ? "" : "s"}`;
