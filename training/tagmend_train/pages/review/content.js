// What audit/page.py wrote into the page.

const content = JSON.parse($("#content").textContent);
const descriptions = new Map(content.tags.map((tag, column) => [tag, content.descriptions[column]]));

// An (image, tag) pair goes by its names, since rows and columns change from one audit to the next.
const pairOf = (row, column) => JSON.stringify([content.photos[row].name, content.tags[column]]);

function namesIn(pair) {
  const [image, tag] = JSON.parse(pair);
  return { image, tag };
}
