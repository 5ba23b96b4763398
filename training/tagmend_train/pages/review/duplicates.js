// Copies of one photo: a card for each tag on which they disagree, or one card if they agree.

function duplicateItems([one, other, sameFile, differing]) {
  const rows = [one, other];
  const shared = {
    photos: rows.map((row) => content.photos[row]),
    source: "noticed",
    note: sameFile ? "Identical files" : "Near copies",
  };
  if (!differing.length) return [{ ...shared, tags: [], choices: [], ask: () => ["Their tags agree"] }];
  return differing.map((column) => {
    const tag = content.tags[column];
    const choices = yesNoChoices(...rows.map((row) => pairOf(row, column)));
    if (!sameFile) {
      // A near copy may be a crop that truly lacks the thing.
      const labels = rows.map((row) => [pairOf(row, column), content.photos[row].given.includes(column) ? "1" : "0"]);
      choices.push({ name: "given", key: "g", text: "As given", labels });
    }
    return { ...shared, tags: [tag], choices, ask: () => ["Do both show ", tagName(tag), "?"] };
  });
}

class DuplicatesView extends CardList {
  name = "duplicates";
  title = "Duplicates";
  keyHelp = [
    ["y n u", "yes, no, unsure"],
    ["g", "as given"],
    ["c", "clear"],
    ["enter", "next screen"],
  ];

  firstFilter() {
    return {};
  }

  filters() {
    return [];
  }

  itemsFor() {
    return content.duplicates.flatMap(duplicateItems);
  }

  heading() {
    return ["Copies of the same photo"];
  }

  explanation() {
    const more = content.unlistedDuplicates ? `, with ${counted(content.unlistedDuplicates, "more pair")}` : "";
    return (
      "Settle the tags that only one copy has: No means that neither shows it. Then remove one of each pair from " +
      `your labels, or give both one group. They are listed in duplicates.csv${more}.`
    );
  }
}
