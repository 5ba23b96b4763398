// Drawing the page from the current view. Every click and key goes through act(), which ends by drawing.

const SECONDS_TO_LOOK = 0.4; // sooner than this, a confirmation is the last one's second key or click

const questionsView = new QuestionsView();
const views = [questionsView];
if (!content.isSpotCheck) {
  if (content.suspects.length) views.push(new SuspectsView());
  if (content.confusions.length) views.push(new ConfusionsView());
  if (content.duplicates.length) views.push(new DuplicatesView());
  views.push(new DecidedView());
}

let view = questionsView;
let drawn = {}; // the view, screens and screen whose cards exist
let refusal = ""; // why the last key did nothing

function act(action) {
  return (...values) => {
    refusal = "";
    action(...values);
    draw();
  };
}

function refuse(reason) {
  refusal = reason;
}

function openView(chosen) {
  view = chosen;
  view.enter();
  $("main").focus({ preventScroll: true });
}

function undo() {
  if (!undoable.length) return;
  const last = undoable.pop();
  last.revert();
  view = last.view;
  view.place = last.place;
}

function draw() {
  const { screens, screen } = view.place;
  if (drawn.view !== view) drawViewFrame();
  if (drawn.screens !== screens || drawn.screen !== screen) drawCards();
  for (const [index, card] of [...$("#cards").children].entries()) {
    card.classList.toggle("current", index === view.place.cursor);
    showChoice(card, view.items[index]);
  }
  drawFilterValues();
  drawProgress();
  drawFooter();
  drawEnlarged();
  $("#undo").disabled = !undoable.length;
  // It keeps its room while hidden, so that nothing shifts under the pointer.
  $("#unsaved").style.visibility = decisions.areDownloaded ? "hidden" : "visible";
}

function drawViewFrame() {
  document.body.dataset.view = view.name;
  for (const tab of $("#tabs").children) tab.ariaCurrent = tab.value === view.name;
  $("#heat-switch").hidden = view.name !== "suspects";
  const selects = view.filters().map(({ name, before = "", label }) => {
    const select = Object.assign(element("select"), { id: name, ariaLabel: label, autocomplete: "off" });
    select.addEventListener(
      "change",
      act(() => view.applyFilter({ ...view.place.filter, [name]: select.value })),
    );
    return element("label", "", before, select);
  });
  $("#filters").replaceChildren(...selects);
  const help = [...view.keyHelp, ["← →", "move"], ["space", "enlarge"], ["z", "undo"]].flatMap(
    ([keys, meaning], index) => [
      index ? " · " : "",
      ...keys.split(" ").flatMap((key) => [key === "…" ? key : element("kbd", "", key), " "]),
      meaning,
    ],
  );
  $("#keys").replaceChildren(...help);
}

// The controls themselves stay, so that typing in one does not lose the focus.
function drawFilterValues() {
  for (const { name, options } of view.filters()) {
    const select = $(`#${name}`);
    const isCurrent =
      select.length === options.length && options.every(([, text], index) => select[index].textContent === `${text}`);
    if (!isCurrent) select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
    if (select.value !== `${view.place.filter[name]}`) select.value = view.place.filter[name];
  }
}

function drawCards() {
  drawn = { view, screens: view.place.screens, screen: view.place.screen };
  const count = view.items.length;
  $("#cards").replaceChildren(...view.items.map((item, index) => view.card(item, index)));
  $("#cards").style.setProperty("--columns", count <= 3 ? count : Math.ceil(count / 2));
  $("#intro").hidden = $("#cards").hidden = view.isAtFinish;
  $("#finish").hidden = !view.isAtFinish;
  $("#heading").replaceChildren(...(view.isAtFinish ? [] : view.heading()));
  $("#explanation").textContent = view.isAtFinish ? "" : view.explanation();
  scrollTo(0, 0);
  allowConfirmingOnceSeen();
}

async function allowConfirmingOnceSeen() {
  const waitingFor = drawn;
  $("#confirm").disabled = true;
  const shown = [...$("#cards").querySelectorAll("img")].map((image) => image.decode());
  await Promise.allSettled([...shown, new Promise((resolve) => setTimeout(resolve, 1000 * SECONDS_TO_LOOK))]);
  if (drawn === waitingFor) $("#confirm").disabled = false;
}

// On a card, or in the enlarged view.
function showChoice(node, item) {
  const choice = view.chosen(item);
  if (choice) node.dataset.choice = choice.name;
  else delete node.dataset.choice;
  for (const option of node.querySelectorAll("button[value]")) option.ariaPressed = option.value === choice?.name;
  for (const mark of node.querySelectorAll(".mark")) mark.textContent = choice?.text ?? "";
  for (const clear of node.querySelectorAll(".clear"))
    clear.disabled = pairsOf(item).every((pair) => decisions.label(pair) === null);
}

function drawProgress() {
  const items = view.decidable;
  const [done, total] = [items.filter(isDecided).length, items.length];
  $("#progress").textContent = view.progressText(done, total);
  Object.assign($("progress"), { max: Math.max(1, total), value: done, hidden: view.name === "decided" });
  if (view.isAtFinish) drawFinish(view.outcome(done, total));
}

function drawFinish(outcome) {
  const isShared = questionsView.place.filter.parts > 1;
  $("#outcome").textContent = view.place.screens.length ? outcome : "There is nothing to show here.";
  const note = `${questionsView.downloadName()} holds all your decisions so far.`;
  $("#download-note").textContent = isShared
    ? `${note} Collect every part's file, and name them all in the command.`
    : note;
  $("#next-command").textContent = content.nextCommand;
  $("#command-step").hidden = !content.nextCommand;
  const further = views.slice(views.indexOf(view) + 1).filter(({ name }) => name !== "decided");
  const links = further.map((other) =>
    button(
      "",
      act(() => openView(other)),
      other.title,
    ),
  );
  $("#further").replaceChildren(...(links.length ? ["If you have more time:", ...links] : []));
}

function drawFooter() {
  const { screens, screen } = view.place;
  const isAsking = view.isBlind && !view.isAtFinish;
  $("#advice").textContent = refusal || (view.isAtFinish ? "" : view.advice());
  $("#advice").classList.toggle("refusal", Boolean(refusal));
  $("#position").textContent = view.isAtFinish ? "" : `Screen ${numeral(screen + 1)} of ${numeral(screens.length)}`;
  $("#previous").disabled = screen === 0;
  $("#next").hidden = $("#keys").hidden = view.isAtFinish;
  $("#next").textContent = isAsking && !view.items.every(isDecided) ? "Skip" : "Next";
  $("#confirm").hidden = !isAsking;
  $("#confirm").textContent = isAsking ? view.confirmText() : "";
  $("#reopen").hidden = !isAsking || !view.items.some(isDecided);
  $("#stop").hidden = view.isBlind || view.isAtFinish;
  $("#stop").classList.toggle("primary", !$("#stop").hidden && view.isTimeToStop());
}
