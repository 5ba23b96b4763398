// Keys and clicks, and what keeps a stray one from deciding anything.

const focusCards = () => (dialog.open ? dialog : $("main")).focus({ preventScroll: true });
const moveBy = (steps) => view.moveTo(view.place.cursor + steps);
const turnBy = (steps) => view.turnTo(view.place.screen + steps);
const cardsInARow = () => getComputedStyle($("#cards")).gridTemplateColumns.split(" ").length;

function goOn() {
  if (!view.isBlind) turnBy(1);
  else if (!$("#confirm").disabled) view.confirm();
}

function actionFor(event) {
  const key = event.key.toLowerCase();
  if (key === "z") return undo;
  if (key === "pageup" && !dialog.open) return () => turnBy(-1);
  if (view.isAtFinish) return undefined;
  const choice = view.item.choices.find((option) => option.key === key);
  if (choice) return () => view.chooseByKey(choice);
  const everywhere = {
    arrowleft: () => moveBy(-1),
    arrowright: () => moveBy(1),
    c: () => view.clear(),
    h: () => view.name === "suspects" && $("#heat").click(),
  };
  // The enlarged view hides the other photos, so no key may mark or confirm them from there.
  if (dialog.open) return { ...everywhere, " ": () => dialog.close(), enter: () => dialog.close() }[key];
  // By the key's position, since some layouts need Shift for digits.
  const digit = MARK_KEYS.indexOf(event.code.match(/^Digit(\d)$/)?.[1] ?? key);
  if (view.isBlind && digit >= 0) return () => view.toggleByKey(digit);
  return {
    ...everywhere,
    arrowup: () => moveBy(-cardsInARow()),
    arrowdown: () => moveBy(cardsInARow()),
    pagedown: () => turnBy(1),
    " ": enlarge,
    enter: goOn,
  }[key];
}

let isUsingPointer = false;

function onKey(event) {
  isUsingPointer = false;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const presses = event.key === "Enter" || event.key === " ";
  if (event.repeat && presses) return event.preventDefault(); // a held key must not press a button again and again
  if (event.target.matches("select")) {
    // A filter keeps every key, and the focus, until the user leaves it.
    if (event.key === "Escape") focusCards();
    return;
  }
  if (presses && event.target.matches("button, input")) return; // reached with Tab
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (event.repeat && !event.key.startsWith("Arrow")) return; // a held key must not decide unseen photos
  focusCards();
  act(action)();
  if (!dialog.open) $("article.current")?.scrollIntoView({ block: "nearest" });
}

function listenForInput() {
  document.addEventListener("keydown", onKey);

  // A clicked control does not take the focus, so that Enter still confirms the screen and does not press it again.
  document.addEventListener("mousedown", (event) => {
    isUsingPointer = true;
    if (!event.target.closest("button")) return;
    event.preventDefault();
    focusCards();
  });
  document.addEventListener("change", () => isUsingPointer && focusCards());

  // The second click of a double click may land on something that the first one brought there.
  const ignoreSecondClick = (event) => {
    if (event.detail > 1 && event.target.closest("button:not(.repeatable)")) event.stopPropagation();
  };
  document.addEventListener("click", ignoreSecondClick, { capture: true });

  // Keys act on the card that Tab has reached.
  $("#cards").addEventListener("focusin", ({ target }) => {
    view.moveTo([...$("#cards").children].indexOf(target.closest("article")));
    draw();
  });

  const clicks = {
    "#undo": undo,
    "#download": () => download(questionsView.downloadName()),
    "#finish-download": () => download(questionsView.downloadName()),
    "#confirm": () => {
      view.confirm();
      focusCards();
    },
    "#reopen": () => view.clear(),
    "#stop": () => view.turnTo(Infinity),
    "#previous": () => turnBy(-1),
    "#next": () => turnBy(1),
    "#close": () => dialog.close(),
    "#previous-photo": () => moveBy(-1),
    "#next-photo": () => moveBy(1),
  };
  for (const [selector, action] of Object.entries(clicks)) $(selector).addEventListener("click", act(action));
  dialog.addEventListener("close", draw);
}
