// What all views share: items dealt into screens, a cursor, and the rules for deciding.
//
// An item is { photos, tags, choices, source, ask(), note?, heat? }, where ask() builds its question.
// A choice is { name, key, text, labels }, where labels lists the [pair, label] that it stands for.

const undoable = []; // of { view, place, revert() }

function yesNoChoices(...pairs) {
  const forAll = (label) => pairs.map((pair) => [pair, label]);
  return [
    { name: "yes", key: "y", text: "Yes", labels: forAll("1") },
    { name: "no", key: "n", text: "No", labels: forAll("0") },
    { name: "unsure", key: "u", text: "Unsure", labels: forAll("unsure") },
  ];
}

const pairsOf = (item) => item.choices[0]?.labels.map(([pair]) => pair) ?? [];
const choiceNamed = (item, name) => item.choices.find((choice) => choice.name === name);
const isDecided = (item) => pairsOf(item).every((pair) => decisions.label(pair) !== null);
const decidedChoice = (item) =>
  item.choices.find(({ labels }) => labels.every(([pair, label]) => decisions.label(pair) === label));

// The tags' descriptions, as the user wrote them.
function meaningOf(item) {
  const described = item.tags.filter((tag) => descriptions.get(tag));
  return described.map((tag) => `${tag}: ${descriptions.get(tag)}`).join(" · ");
}

function inChunks(items, size) {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

// A subclass gives its name, title and keyHelp; firstFilter(), filters() and screensFor(); card(), chosen(), choose(),
// chooseAndGoOn() and clear(); and the texts heading(), explanation(), progressText(), advice() and outcome().
class View {
  isBlind = false;
  // The only record of what is shown: the filters' controls are drawn from it, and undo returns to it.
  // The screen after the last one is the finish.
  place = null;

  get items() {
    return this.place.screens[this.place.screen] ?? [];
  }

  get item() {
    return this.items[this.place.cursor];
  }

  get isAtFinish() {
    return this.place.screen === this.place.screens.length;
  }

  // Those on all screens that have something to decide.
  get decidable() {
    return this.place.screens.flat().filter((item) => item.choices.length);
  }

  enter() {
    if (!this.place) this.applyFilter(this.firstFilter());
  }

  applyFilter(filter) {
    this.place = { filter, screens: this.screensFor(filter), screen: 0, cursor: 0 };
    this.turnTo(this.firstScreen());
  }

  firstScreen() {
    return Math.max(
      0,
      this.place.screens.findIndex((items) => !items.every(isDecided)),
    );
  }

  turnTo(screen) {
    this.place = { ...this.place, screen: Math.max(0, Math.min(screen, this.place.screens.length)) };
    this.moveTo(this.items.findIndex((item) => !isDecided(item)));
  }

  moveTo(cursor) {
    this.place = { ...this.place, cursor: Math.max(0, Math.min(cursor, this.items.length - 1)) };
  }

  // A handler for a click on a card, which becomes the current one.
  onCard(index, action) {
    return act((value) => {
      this.moveTo(index);
      action(value);
    });
  }

  onUndo(revert) {
    undoable.push({ view: this, place: this.place, revert });
  }

  record(changes) {
    if (!changes.length) return;
    const undoing = decisions.record(changes);
    this.onUndo(() => decisions.record(undoing));
  }

  // A pair that has the label already keeps its source, so that a blind answer stays one.
  recordChoice(item, choice) {
    const changed = choice.labels.filter(([pair, label]) => decisions.label(pair) !== label);
    this.record(changed.map(([pair, label]) => ({ pair, label, source: item.source })));
  }

  clearPairs(pairs) {
    const decided = pairs.filter((pair) => decisions.label(pair) !== null);
    this.record(decided.map((pair) => ({ pair, label: null, source: decisions.latest(pair).source })));
  }

  // A click names its card, but a key may be one too many. So a key never replaces a decision.
  chooseByKey(choice) {
    const replaces = choice.labels.some(([pair, label]) => ![null, label].includes(decisions.label(pair)));
    if (replaces || isDecided(this.item)) refuse("Already decided. To change it, click, or press c to clear it first.");
    else this.chooseAndGoOn(choice);
  }
}
