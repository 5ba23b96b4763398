// The blind questions: a tag a screen. Marks become answers only when the screen is confirmed.

const MARK_KEYS = [..."1234567890"]; // one for each photo of a screen
const MOST_PARTS = 20;

function questionsByTag() {
  const byTag = new Map();
  for (const [row, column] of content.questions) {
    const tag = content.tags[column];
    if (!byTag.has(tag)) byTag.set(tag, []);
    byTag.get(tag).push({
      photos: [content.photos[row]],
      tags: [tag],
      choices: yesNoChoices(pairOf(row, column)),
      source: BLIND_SOURCE,
      ask: () => ["Does it show ", tagName(tag), "?"],
    });
  }
  return [...byTag.values()];
}

// Each tag, the largest first, goes to the part with the fewest questions so far. Nothing here depends on the
// answers, so every colleague gets the same split.
function tagsOfPart(groups, part, parts) {
  const sizes = Array(parts).fill(0);
  const chosen = new Set();
  for (const group of [...groups].sort((one, other) => other.length - one.length)) {
    const smallest = sizes.indexOf(Math.min(...sizes));
    sizes[smallest] += group.length;
    if (smallest === part - 1) chosen.add(group);
  }
  return groups.filter((group) => chosen.has(group));
}

class QuestionsView extends View {
  name = "questions";
  title = "Questions";
  isBlind = true;
  keyHelp = [
    ["1 … 0", "mark"],
    ["enter", "confirm"],
    ["y n u", "yes, no, unsure"],
    ["c", "clear answers"],
  ];
  groups = questionsByTag();
  mostParts = Math.max(1, Math.min(MOST_PARTS, this.groups.length));
  marks = new Map(); // item to choice, not yet confirmed

  firstFilter() {
    return recall("part") ?? { part: 1, parts: 1 };
  }

  applyFilter(wanted) {
    const parts = Math.min(Number(wanted.parts), this.mostParts);
    const filter = { part: Math.min(Number(wanted.part), parts), parts };
    remember("part", filter);
    super.applyFilter(filter);
  }

  filters() {
    const upTo = (most) => Array.from({ length: most }, (_, index) => [index + 1, index + 1]);
    return [
      { name: "part", before: "To share the work: part ", label: "Your part", options: upTo(this.place.filter.parts) },
      {
        name: "parts",
        before: "of ",
        label: "Number of people who share the questions",
        options: upTo(this.mostParts),
      },
    ];
  }

  screensFor({ part, parts }) {
    return tagsOfPart(this.groups, part, parts).flatMap((group) => {
      const screens = Math.ceil(group.length / MARK_KEYS.length);
      return inChunks(group, Math.ceil(group.length / screens)); // 11 photos are 6 and 5, not 10 and 1
    });
  }

  firstScreen() {
    return this.decidable.every(isDecided) ? this.place.screens.length : super.firstScreen();
  }

  downloadName() {
    const { part, parts } = this.place.filter;
    return `${content.isSpotCheck ? "answers" : "corrections"}${parts > 1 ? `-${part}-of-${parts}` : ""}.csv`;
  }

  heading() {
    return ["Which photos show ", tagName(this.item.tags[0]), "?"];
  }

  explanation() {
    return descriptions.get(this.item.tags[0]);
  }

  card(item, index) {
    const frame = photoFrame(item.photos[0], { onMissing: act(() => this.markUnseen(item)) });
    const markYes = this.onCard(index, () => this.toggle("yes"));
    const markUnsure = this.onCard(index, () => this.toggle("unsure"));
    const photo = button("photos", markYes, frame);
    photo.ariaLabel = `Photo ${index + 1} shows ${item.tags[0]}`;
    photo.value = "yes";
    const unsure = button("", markUnsure, "?");
    unsure.ariaLabel = unsure.title = "Unsure";
    unsure.value = "unsure";
    const key = element("kbd", "", MARK_KEYS[index]);
    const enlargeButton = button("enlarge", this.onCard(index, enlarge), "Enlarge");
    const strip = element("div", "strip", key, element("span", "mark"), unsure, enlargeButton);
    return element("article", "question", photo, strip);
  }

  // A photo that could not be shown must not count as a No.
  markUnseen(item) {
    if (!this.marks.get(item)) this.marks.set(item, choiceNamed(item, "unsure"));
  }

  chosen(item) {
    return decidedChoice(item) ?? this.marks.get(item);
  }

  // What a click or a digit asks for: the named mark, or No if the photo has that mark already.
  toggled(name) {
    const wanted = this.chosen(this.item)?.name === name ? "no" : name;
    return choiceNamed(this.item, wanted);
  }

  toggle(name) {
    this.choose(this.toggled(name));
  }

  toggleByKey(index) {
    if (index >= this.items.length) return;
    this.moveTo(index);
    this.chooseByKey(this.toggled("yes"));
  }

  // A confirmed answer changes at once, so that what the screen shows is what the download holds.
  choose(choice) {
    if (isDecided(this.item)) this.recordChoice(this.item, choice);
    else this.mark(this.item, choice);
  }

  mark(item, choice) {
    const before = this.marks.get(item);
    this.marks.set(item, choice);
    this.onUndo(() => this.marks.set(item, before));
  }

  // The cursor stays, so that a digit followed by u marks that photo as unsure.
  chooseAndGoOn(choice) {
    this.choose(choice);
  }

  confirm() {
    const open = this.items.filter((item) => !isDecided(item));
    const labels = open.flatMap((item) => (this.marks.get(item) ?? choiceNamed(item, "no")).labels);
    this.record(labels.map(([pair, label]) => ({ pair, label, source: BLIND_SOURCE })));
    const { screens, screen } = this.place;
    const nextOpen = screens.findIndex((items, index) => index > screen && !items.every(isDecided));
    this.turnTo(nextOpen >= 0 ? nextOpen : this.firstScreen());
  }

  // The answers become marks again.
  clear() {
    for (const item of this.items.filter(isDecided)) this.marks.set(item, decidedChoice(item));
    this.clearPairs(this.items.flatMap(pairsOf));
  }

  confirmText() {
    if (this.items.every(isDecided)) return "Confirmed: go on";
    const count = (name) => this.items.filter((item) => (this.chosen(item)?.name ?? "no") === name).length;
    return `Confirm ${count("yes")} yes, ${count("no")} no${count("unsure") ? `, ${count("unsure")} unsure` : ""}`;
  }

  progressText(done, total) {
    return `${numeral(done)} of ${numeral(total)} answered`;
  }

  advice() {
    return this.items.every(isDecided)
      ? "These are answered. Click a photo to change its answer."
      : "Click every photo that shows it. The others count as No when you confirm.";
  }

  outcome(done, total) {
    const { part, parts } = this.place.filter;
    if (done < total)
      return `You have answered ${numeral(done)} of ${counted(total, "question")}. Go back for the rest.`;
    return `Finished: you have answered every question${parts > 1 ? ` of part ${part}` : ""}.`;
  }
}
