// The decisions of every round: those of the audit's corrections files, and those made in this browser.
// A decision is { label, source, time }. Its label is "1", "0" or "unsure", or null once it has been cleared:
// a cleared decision is kept, or the one in an older file would come back.

const BLIND_SOURCE = content.isSpotCheck ? "spot check" : "questions";

class Decisions {
  inFiles = new Map(
    content.decided.map(([row, column, label, source, time]) => [pairOf(row, column), { label, source, time }]),
  );
  inBrowser = new Map();
  areDownloaded = true;
  lastTime = 0;

  readStorage() {
    // Pages of tagmend 0.1 stored a bare label, under a shorter prefix.
    const source = content.isSpotCheck ? BLIND_SOURCE : "suspects";
    for (const [pair, label] of storedUnder(content.id)) {
      if (!this.inBrowser.has(pair)) this.inBrowser.set(pair, { label, source, time: 0 });
    }
    for (const [pair, text] of storedUnder(`${STORAGE_PREFIX}decision:`)) {
      const stored = JSON.parse(text);
      // What is in memory is the newer one if the storage was full.
      if (stored.time > (this.inBrowser.get(pair)?.time ?? -1)) this.inBrowser.set(pair, stored);
    }
    this.areDownloaded = recall("downloaded") ?? this.areDownloaded;
  }

  // At equal times the file wins: it is a download of the browser's decision, perhaps edited in a spreadsheet.
  latest(pair) {
    const [inFile, inBrowser] = [this.inFiles.get(pair), this.inBrowser.get(pair)];
    return inFile && (!inBrowser || inFile.time >= inBrowser.time) ? inFile : inBrowser;
  }

  label(pair) {
    return this.latest(pair)?.label ?? null;
  }

  // The label that this browser had for the pair, if a file has replaced it with another.
  overruledLabel(pair) {
    const own = this.inBrowser.get(pair)?.label ?? null;
    return own === this.label(pair) ? null : own;
  }

  // Every standing decision, with its pair. Those about a tag that the labels no longer have stay in the browser
  // only, since a corrections file must not name one.
  all() {
    return [...new Set([...this.inFiles.keys(), ...this.inBrowser.keys()])]
      .map((pair) => ({ pair, ...namesIn(pair), ...this.latest(pair) }))
      .filter(({ label, tag }) => label !== null && descriptions.has(tag));
  }

  // Takes a list of { pair, label, source }, and returns the list that would undo it.
  record(changes) {
    const undoing = changes.map(({ pair, source }) => ({ pair, label: null, source, ...this.latest(pair) }));
    this.lastTime = Math.max(Date.now(), this.lastTime + 1);
    for (const { pair, label, source } of changes) {
      // A change must win even over a decision from a computer whose clock is ahead.
      const time = Math.max(this.lastTime, (this.latest(pair)?.time ?? 0) + 1);
      this.inBrowser.set(pair, { label, source, time });
      remember(`decision:${pair}`, { label, source, time });
    }
    this.setDownloaded(false);
    return undoing;
  }

  setDownloaded(areDownloaded) {
    this.areDownloaded = areDownloaded;
    remember("downloaded", areDownloaded);
  }
}

const decisions = new Decisions();
