// Pairs of tags where one is often given in place of the other, with the photos where that probably happened.

function confusionItem(row, belongsColumn, givenColumn) {
  const [belongs, given] = [content.tags[belongsColumn], content.tags[givenColumn]];
  const labels = (ofBelongs, ofGiven) => [
    [pairOf(row, belongsColumn), ofBelongs],
    [pairOf(row, givenColumn), ofGiven],
  ];
  return {
    photos: [content.photos[row]],
    tags: [belongs, given],
    choices: [
      { name: "accept", key: "a", text: `Only ${belongs}`, labels: labels("1", "0") },
      { name: "reject", key: "r", text: `Only ${given}`, labels: labels("0", "1") },
      { name: "both", key: "b", text: "Both", labels: labels("1", "1") },
      { name: "neither", key: "n", text: "Neither", labels: labels("0", "0") },
      { name: "unsure", key: "u", text: "Unsure", labels: labels("unsure", "unsure") },
    ],
    source: "confusions",
    ask: () => ["Does it show ", tagName(belongs), " or ", tagName(given), "?"],
  };
}

class ConfusionsView extends CardList {
  name = "confusions";
  title = "Confusions";
  keyHelp = [
    ["a r", "the first button, the second"],
    ["b n u", "both, neither, unsure"],
    ["c", "clear"],
    ["enter", "next screen"],
  ];
  confusions = content.confusions.map(([belongs, given, rows]) => ({
    belongs: content.tags[belongs],
    given: content.tags[given],
    items: rows.map((row) => confusionItem(row, belongs, given)),
  }));

  get confusion() {
    return this.confusions[this.place.filter.pair];
  }

  firstFilter() {
    return { pair: 0 };
  }

  filters() {
    const options = this.confusions.map(({ belongs, given, items }, index) => [
      index,
      `${given} in place of ${belongs} (${items.length})`,
    ]);
    return [{ name: "pair", before: `${counted(options.length, "pair")}: `, label: "Pair of tags", options }];
  }

  itemsFor({ pair }) {
    return this.confusions[pair].items;
  }

  heading() {
    return [tagName(this.confusion.given), " is often given in place of ", tagName(this.confusion.belongs)];
  }

  explanation() {
    const more = content.unlistedConfusions
      ? ` confusions.csv lists ${counted(content.unlistedConfusions, "more pair")}.`
      : "";
    return `Say what each photo shows. If the two tags mean the same to you, merge them with --tag-map instead.${more}`;
  }

  outcome(done, total) {
    const hasMore = Number(this.place.filter.pair) < this.confusions.length - 1;
    return `${super.outcome(done, total)}${hasMore ? " You can choose the next pair above." : ""}`;
  }
}
