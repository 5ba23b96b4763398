// The current card at the window's size, with its question and its buttons.

const dialog = $("#enlarged");
let enlargedItem = null;

function enlarge() {
  if (!view.item) return;
  dialog.showModal();
  dialog.focus(); // not its first button, or space would press that
}

function enlargedFigure(photo, heat) {
  const frame = photoFrame(photo, { heat });
  sharpen(frame, photo);
  const caption = element("figcaption", "", view.isBlind ? element("span") : photoCaption(photo));
  if (photo.original && !content.isSpotCheck) {
    // Not a link, since a browser shows a link's path as soon as the pointer is on it.
    caption.append(button("original", () => open(photo.original, "_blank", "noopener"), "Open the original"));
  }
  return element("figure", "", frame, caption);
}

function drawEnlarged() {
  const { item, items, place } = view;
  if (!item) dialog.close();
  if (!dialog.open) {
    // What it showed for a suspect must not linger in the blind view.
    for (const part of ["question", "note", "photos", "choices"]) $(`#enlarged-${part}`).replaceChildren();
    enlargedItem = null;
    return;
  }
  if (item !== enlargedItem) {
    enlargedItem = item;
    $("#enlarged-question").replaceChildren(...item.ask());
    $("#enlarged-note").textContent = [item.note, meaningOf(item)].filter(Boolean).join(" · ");
    $("#enlarged-photos").replaceChildren(...item.photos.map((photo) => enlargedFigure(photo, item.heat)));
    const onChoice = act((choice) => (choice ? view.choose(choice) : view.clear()));
    $("#enlarged-choices").replaceChildren(choiceButtons(item, onChoice, !view.isBlind));
  }
  showChoice(dialog, item);
  $("#enlarged-advice").textContent = refusal;
  $("#enlarged-position").textContent = `${place.cursor + 1} of ${items.length}`;
  $("#previous-photo").disabled = place.cursor === 0;
  $("#next-photo").disabled = place.cursor === items.length - 1;
}
