// Showing a photo, its heat map and its caption.

const HEAT_COLOUR = [255, 20, 200];
const HEAT_OPACITY_PER_LEVEL = 13; // of 255; levels run from 0 to 9

function photoFrame(photo, { heat, onMissing } = {}) {
  const image = element("img");
  const frame = element("span", "frame", image);
  const showPlaceholder = () => frame.replaceChildren(element("span", "placeholder", "Photo not available"));
  image.alt = ""; // a file's name could give the label away
  image.draggable = false;
  image.addEventListener("error", showPlaceholder);
  if (onMissing) image.addEventListener("error", onMissing);
  if (heat) image.addEventListener("load", () => frame.append(heatMap(heat, image)), { once: true });
  const address = photo.thumbnail ?? photo.original;
  if (address) image.src = address;
  else showPlaceholder();
  return frame;
}

// The thumbnail stays if the original has moved, or has a format that the browser cannot show.
function sharpen(frame, photo) {
  if (!photo.original) return;
  const original = new Image();
  original.addEventListener("load", () => $("img", frame)?.setAttribute("src", photo.original));
  original.src = photo.original;
}

// The model saw the photo squashed to a square, so its grid is stretched back to the photo's shape.
function heatMap(digits, image) {
  const side = Math.round(Math.sqrt(digits.length));
  const pixels = new ImageData(side, side);
  for (const [patch, level] of [...digits.slice(0, side * side)].entries()) {
    pixels.data.set([...HEAT_COLOUR, HEAT_OPACITY_PER_LEVEL * level], 4 * patch);
  }
  const grid = Object.assign(element("canvas"), { width: side, height: side });
  grid.getContext("2d").putImageData(pixels, 0, 0);
  const stretched = Object.assign(element("canvas"), { width: image.naturalWidth, height: image.naturalHeight });
  stretched.getContext("2d").drawImage(grid, 0, 0, stretched.width, stretched.height);
  return stretched;
}

function photoCaption(photo) {
  const name = element("span", "name", photo.name);
  if (!photo.given) return element("p", "soft", name);
  const given = photo.given.map((column) => content.tags[column]).join(" · ") || "no tags";
  return element("p", "soft", name, element("br"), element("span", "given", `Given: ${given}`));
}
