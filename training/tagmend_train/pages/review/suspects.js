// The labels that are probably wrong, the likeliest first.

// Suspects only get less likely down the list, so few acceptances among the last ones mean fewer still to come.
const RECENT_SUSPECTS = 20;
const FEWEST_ACCEPTED = 5;

function suspectItem([row, column, suggested, score, heat]) {
  const [pair, tag] = [pairOf(row, column), content.tags[column]];
  const kind = suggested ? "add" : "remove";
  return {
    photos: [content.photos[row]],
    tags: [tag],
    choices: [
      { name: "accept", key: "a", text: "Accept", labels: [[pair, `${suggested}`]] },
      { name: "reject", key: "r", text: "Reject", labels: [[pair, `${1 - suggested}`]] },
      { name: "unsure", key: "u", text: "Unsure", labels: [[pair, "unsure"]] },
    ],
    source: "suspects",
    ask: () => [element("span", `verb ${kind}`, suggested ? "Add" : "Remove"), " ", tagName(tag), "?"],
    note: `${Math.floor(100 * Math.min(score, 0.99))}% likely`,
    heat,
    kind,
  };
}

class SuspectsView extends CardList {
  name = "suspects";
  title = "Suspects";
  keyHelp = [
    ["a r u", "accept, reject, unsure"],
    ["c", "clear"],
    ["enter", "next screen"],
    ["h", "heat map"],
  ];
  suspects = content.suspects.map(suspectItem);
  tagFilter = tagFilter(this.suspects);

  firstFilter() {
    return { tag: "", kind: "" };
  }

  filters() {
    const kinds = [
      ["", "Missing and wrong"],
      ["add", "Missing tags"],
      ["remove", "Wrong tags"],
    ];
    return [this.tagFilter, { name: "kind", label: "Kind", options: kinds }];
  }

  itemsFor({ tag, kind }) {
    return this.suspects.filter((item) => (!tag || item.tags[0] === tag) && (!kind || item.kind === kind));
  }

  heading() {
    return ["Labels that are probably wrong"];
  }

  explanation() {
    return "The likeliest come first, so you need not reach the end. The page says when to stop.";
  }

  // The last suspects that were accepted or rejected here, as true and false.
  recentVerdicts() {
    const decisionOn = (item) => decisions.latest(pairsOf(item)[0]);
    return this.decidable
      .filter((item) => decisionOn(item)?.source === "suspects" && ["0", "1"].includes(decisionOn(item).label))
      .sort((one, other) => decisionOn(one).time - decisionOn(other).time)
      .slice(-RECENT_SUSPECTS)
      .map((item) => decidedChoice(item).name === "accept");
  }

  isTimeToStop() {
    const recent = this.recentVerdicts();
    return (
      super.isTimeToStop() || (recent.length === RECENT_SUSPECTS && recent.filter(Boolean).length < FEWEST_ACCEPTED)
    );
  }

  advice() {
    const recent = this.recentVerdicts();
    if (!recent.length || super.isTimeToStop()) return super.advice();
    const tally = `You accepted ${recent.filter(Boolean).length} of the last ${recent.length}.`;
    if (this.isTimeToStop()) return `${tally} You can stop here: the suspects further down are less likely still.`;
    return `${tally} ${super.advice() || "Keep going."}`;
  }
}
