// A view whose cards are decided one by one.

const CARDS_PER_SCREEN = 12; // only these exist at a time, so the page's speed does not depend on the list's length

function tagFilter(items) {
  const counts = new Map();
  for (const {
    tags: [tag],
  } of items)
    counts.set(tag, (counts.get(tag) ?? 0) + 1);
  const options = [...counts.keys()]
    .sort((one, other) => one.localeCompare(other))
    .map((tag) => [tag, `${tag} (${counts.get(tag)})`]);
  return { name: "tag", label: "Tag", options: [["", "All tags"], ...options] };
}

// `onChoice` gets the clicked choice, or null for Clear.
function choiceButtons(item, onChoice, canClear = true) {
  const buttons = item.choices.map((choice) =>
    Object.assign(
      button("", () => onChoice(choice), choice.text),
      { value: choice.name },
    ),
  );
  if (canClear && buttons.length) buttons.push(button("clear", () => onChoice(null), "Clear"));
  return element("div", "choices", ...buttons);
}

class CardList extends View {
  screensFor(filter) {
    return inChunks(this.itemsFor(filter), CARDS_PER_SCREEN);
  }

  card(item, index) {
    const frames = item.photos.map((photo) => photoFrame(photo, { heat: item.heat }));
    const photos = button("photos", this.onCard(index, enlarge), ...frames);
    const onChoice = this.onCard(index, (choice) => (choice ? this.choose(choice) : this.clear()));
    photos.ariaLabel = "Enlarge";
    return element(
      "article",
      "listed",
      photos,
      element("p", "ask", ...item.ask()),
      element("p", "note", [item.note, meaningOf(item)].filter(Boolean).join(" · ")),
      ...item.photos.map(photoCaption),
      choiceButtons(item, onChoice),
    );
  }

  chosen(item) {
    return decidedChoice(item);
  }

  // Nothing moves after a click, so that no other card comes under the pointer.
  choose(choice) {
    this.recordChoice(this.item, choice);
  }

  // The screen never turns by itself: the next key would decide a photo that has not been seen.
  chooseAndGoOn(choice) {
    this.choose(choice);
    const next = this.items.findIndex((item, index) => index > this.place.cursor && !isDecided(item));
    if (next >= 0) this.moveTo(next);
  }

  // A card of two pairs may share one with a blind answer. That one goes only if there is nothing else to clear.
  clear() {
    const pairs = pairsOf(this.item).filter((pair) => decisions.label(pair) !== null);
    const own = pairs.filter((pair) => decisions.latest(pair).source === this.item.source);
    this.clearPairs(own.length ? own : pairs);
  }

  progressText(done, total) {
    return `${numeral(done)} of ${numeral(total)} decided`;
  }

  isTimeToStop() {
    return this.decidable.every(isDecided);
  }

  advice() {
    if (this.decidable.every(isDecided)) return "Nothing is left to decide in this list.";
    return this.items.every(isDecided) ? "This screen is done. Go on to the next." : "";
  }

  outcome(done, total) {
    if (done === total) return "Finished: nothing is left to decide in this list.";
    return `You have decided ${numeral(done)} of ${numeral(total)}. The rest keep their given labels.`;
  }
}
