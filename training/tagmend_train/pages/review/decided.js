// Every decision so far, from this round and earlier ones, to look at, change or clear.

const LABEL_WORDS = { 1: "Yes", 0: "No", unsure: "Unsure" };

function decidedItem({ pair, image, tag, source, time }, photosByName) {
  const overruled = decisions.overruledLabel(pair);
  const [inFile, label] = [decisions.inFiles.get(pair)?.label, decisions.label(pair)];
  // The audit has no photo for a decision that it was not given. The given tags stay hidden, as for a blind question.
  const photo = { ...photosByName.get(image), name: image, given: null };
  const notes = [
    source && `From: ${source}`,
    time && new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" }),
    overruled && `The corrections file replaced this browser's ${LABEL_WORDS[overruled]}`,
    inFile && inFile !== label && `This replaces the corrections file's ${LABEL_WORDS[inFile]}`,
  ];
  return {
    photos: [photo],
    tags: [tag],
    choices: yesNoChoices(pair),
    source, // a mended slip is still an answer to the question that was asked
    ask: () => ["Does it show ", tagName(tag), "?"],
    note: notes.filter(Boolean).join(" · "),
    isOverruled: Boolean(overruled),
  };
}

class DecidedView extends CardList {
  name = "decided";
  title = "Decided";
  keyHelp = [
    ["c", "clear"],
    ["y n u", "yes, no, unsure"],
    ["enter", "next screen"],
  ];

  // The list is made on entering, so that a card stays where it is when it is changed or cleared.
  enter() {
    const photosByName = new Map(Object.values(content.photos).map((photo) => [photo.name, photo]));
    this.decided = decisions
      .all()
      .sort((one, other) => other.time - one.time)
      .map((decision) => decidedItem(decision, photosByName))
      .sort((one, other) => other.isOverruled - one.isOverruled);
    this.tagFilter = tagFilter(this.decided);
    this.applyFilter({ tag: "" });
  }

  filters() {
    return [this.tagFilter];
  }

  itemsFor({ tag }) {
    return this.decided.filter((item) => !tag || item.tags[0] === tag);
  }

  heading() {
    return ["Your decisions, from every round"];
  }

  explanation() {
    const overruled = this.decided.filter((item) => item.isOverruled).length;
    return overruled
      ? `The corrections file has replaced ${counted(overruled, "decision")} of this browser, listed first.`
      : "The newest come first. Change or clear any of them, then download again.";
  }

  progressText(done) {
    return counted(done, "decision");
  }

  advice() {
    return "";
  }

  outcome(done) {
    return done ? `You have made ${counted(done, "decision")}.` : "Nothing is decided yet.";
  }
}
