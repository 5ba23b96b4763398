"use strict";

const PAGE_SIZE = 40; // only these cards exist at a time, so the page's speed does not depend on the list's length
const $ = (selector, within = document) => within.querySelector(selector);
const content = JSON.parse($("#content").textContent);
const questions = content.questions.map(([photo, tag, suggested, score, heat]) => {
  const [image, thumbnail, given] = content.photos[photo];
  return { image, thumbnail, given, tag, suggested, score, heat, pair: JSON.stringify([image, content.tags[tag]]) };
});
const decisions = new Map(); // by pair: "1", "0" or "unsure"
const undoable = [];
let listed = questions;
let current = 0;
let shownPage = -1;

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    $("#warning").textContent = "This browser cannot keep decisions: download them before you leave.";
  }
}

function readDecisions() {
  withStorage((storage) => {
    decisions.clear();
    for (const key of Object.keys(storage)) {
      if (key.startsWith(content.id)) decisions.set(key.slice(content.id.length), storage.getItem(key));
    }
  });
}

function record(pair, label) {
  label === undefined ? decisions.delete(pair) : decisions.set(pair, label);
  const key = content.id + pair;
  withStorage((storage) => (label === undefined ? storage.removeItem(key) : storage.setItem(key, label)));
}

function labelFor(question, choice) {
  return { accept: `${question.suggested}`, reject: `${1 - question.suggested}`, unsure: "unsure" }[choice];
}

function decide(index, choice) {
  const question = listed[index];
  if (!question) return;
  undoable.push([question, decisions.get(question.pair)]);
  record(question.pair, labelFor(question, choice));
  moveTo(index + 1);
}

function undo() {
  if (!undoable.length) return;
  const [question, before] = undoable.pop();
  record(question.pair, before);
  moveTo(listed.includes(question) ? listed.indexOf(question) : current);
}

function drawHeat(canvas, digits) {
  const side = Math.sqrt(content.patches);
  canvas.hidden = !digits || !Number.isInteger(side);
  if (canvas.hidden) return;
  canvas.width = canvas.height = side;
  const pixels = new ImageData(side, side);
  [...digits].forEach((level, patch) => pixels.data.set([255, 20, 200, 13 * level], 4 * patch));
  canvas.getContext("2d").putImageData(pixels, 0, 0);
}

function card(question, index) {
  const node = $("template").content.firstElementChild.cloneNode(true);
  node.dataset.index = index;
  $("img", node).src = `thumbnails/${question.thumbnail}`;
  $(".tag", node).textContent = content.tags[question.tag];
  $(".name", node).textContent = question.image;
  $(".verb", node).textContent = content.blind ? "Does it show" : question.suggested ? "Add" : "Remove";
  drawHeat($("canvas", node), question.heat);
  if (!content.blind) {
    node.classList.add(question.suggested ? "add" : "remove");
    $(".score", node).textContent = `${Math.floor(100 * Math.min(question.score, 0.99))}%`;
    $(".given", node).textContent = `Given: ${question.given.map((tag) => content.tags[tag]).join(" · ") || "no tags"}`;
  }
  node.addEventListener("click", ({ target }) => (target.value ? decide(index, target.value) : moveTo(index)));
  return node;
}

function markCard(node) {
  const question = listed[node.dataset.index];
  node.classList.toggle("current", question === listed[current]);
  delete node.dataset.choice;
  for (const button of node.querySelectorAll("button")) {
    const chosen = decisions.get(question.pair) === labelFor(question, button.value);
    button.setAttribute("aria-pressed", chosen);
    if (chosen) node.dataset.choice = button.value;
  }
}

function moveTo(index) {
  current = Math.max(0, Math.min(index, listed.length - 1));
  const page = Math.floor(current / PAGE_SIZE);
  if (page !== shownPage) {
    const first = page * PAGE_SIZE;
    $("main").replaceChildren(...listed.slice(first, first + PAGE_SIZE).map((entry, at) => card(entry, first + at)));
    shownPage = page;
  }
  document.querySelectorAll("article").forEach(markCard);
  $("article.current")?.scrollIntoView({ block: "nearest" });
  const done = listed.reduce((count, question) => count + decisions.has(question.pair), 0);
  $("#progress").textContent = `${done.toLocaleString("en")} of ${listed.length.toLocaleString("en")} decided`;
  $("#position").textContent = `Page ${page + 1} of ${Math.max(1, Math.ceil(listed.length / PAGE_SIZE))}`;
}

function applyFilters() {
  const [tag, kind] = [$("#tag").value, $("#kind").value];
  listed = questions.filter((entry) => (!tag || entry.tag === +tag) && (!kind || entry.suggested === +kind));
  shownPage = -1;
  document.activeElement.blur(); // so that the next key decides, and does not search the list
  moveTo(listed.findIndex((question) => !decisions.has(question.pair)));
}

// As tagmend.spreadsheet does it: a cell that a spreadsheet would run as a formula gets an apostrophe.
function csvCell(value) {
  const text = `${value}`;
  return `"${(/^'*(\s*[=+\-@]|[\t\r\n])/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

function download() {
  const all = new Map(decisions);
  for (const [image, tag, label] of content.decided) all.set(JSON.stringify([image, tag]), label < 0 ? "unsure" : label);
  const rows = [content.columns, ...[...all].map(([pair, label]) => [...JSON.parse(pair), label, content.format])];
  const text = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  link.download = content.blind ? "answers.csv" : "corrections.csv";
  link.click();
}

const [yes, no] = content.blind ? "yn" : "ar";
const keys = {
  [yes]: () => decide(current, "accept"),
  [no]: () => decide(current, "reject"),
  u: () => decide(current, "unsure"),
  z: undo,
  h: () => $("#heat").click(),
  " ": () => document.body.classList.toggle("zoomed"),
  escape: () => document.body.classList.remove("zoomed"),
  arrowright: () => moveTo(current + 1),
  arrowleft: () => moveTo(current - 1),
};

document.addEventListener("keydown", (event) => {
  const action = keys[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(); // a held key must not decide unseen photos
});
addEventListener("storage", () => (readDecisions(), moveTo(current))); // another tab has decided something
$("#tag").onchange = $("#kind").onchange = applyFilters;
$("#heat").onchange = () => document.body.classList.toggle("no-heat", !$("#heat").checked);
$("#undo").onclick = undo;
$("#download").onclick = download;
$("#previous").onclick = () => moveTo((shownPage - 1) * PAGE_SIZE);
$("#next").onclick = () => moveTo((shownPage + 1) * PAGE_SIZE);

const counts = content.tags.map(() => 0);
for (const question of questions) counts[question.tag] += 1;
const options = content.tags.map((tag, index) => new Option(`${tag} (${counts[index]})`, index));
$("#tag").append(...options.filter((option) => counts[option.value]).sort((a, b) => a.text.localeCompare(b.text)));
readDecisions();
applyFilters();
