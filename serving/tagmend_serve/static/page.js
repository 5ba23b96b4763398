// Names and tags are users' text, so they only ever go into textContent.
const byId = (id) => document.getElementById(id);
const clone = (id) => byId(id).content.firstElementChild.cloneNode(true);
const RETRIES = 5;
let previous = Promise.resolve();

async function call(path, model, init = {}) {
  const headers = byId("key").value ? { Authorization: `Bearer ${byId("key").value}` } : {};
  const query = new URLSearchParams(model ? { model } : {});
  for (let attempt = 0; ; attempt++) {
    const response = await fetch(`${path}?${query}`, { ...init, headers });
    if (response.status === 429 && attempt < RETRIES) {
      await new Promise((resume) => setTimeout(resume, 1000 * response.headers.get("Retry-After")));
      continue;
    }
    if (response.status === 401) byId("sign-in").hidden = false;
    if (response.status === 401) throw new Error("This server needs a valid API key.");
    const body = await response.json().catch(() => null);
    if (!response.ok) throw new Error(body?.error?.message ?? `The server answered ${response.status}.`);
    return body;
  }
}

async function showModel() {
  try {
    const model = await call("v1/model", byId("model").value);
    byId("model").replaceChildren(...model.models.map((name) => new Option(name, name, false, name === model.name)));
    byId("model-choice").hidden = model.models.length < 2;
    byId("sign-in").hidden = true;
    byId("status").textContent = `${model.id}: ${model.tags.length} tags, ${model.precision} on ${model.provider}`;
  } catch (error) {
    byId("status").textContent = error.message;
  }
}

async function tagInto(card, file, model) {
  const note = card.querySelector(".note");
  try {
    const answer = await call("v1/tag", model, { method: "POST", body: file });
    const { tags } = answer.results[0];
    for (const { tag, score } of tags) {
      const row = card.querySelector("ul").appendChild(clone("row"));
      row.querySelector(".tag").textContent = tag;
      row.querySelector("meter").value = score;
      row.querySelector(".score").textContent = `${Math.round(100 * score)}%`;
    }
    note.textContent = tags.length ? answer.model : `No tag reached its threshold. ${answer.model}`;
  } catch (error) {
    note.textContent = error.message;
    note.classList.add("error");
  }
}

function addFiles(files) {
  const model = byId("model").value;
  const cards = [...files].map((file) => {
    const card = clone("card");
    const preview = card.querySelector("img");
    card.querySelector("h2").textContent = file.name;
    preview.onload = preview.onerror = () => {
      preview.hidden = !preview.naturalWidth;
      URL.revokeObjectURL(preview.src);
    };
    preview.src = URL.createObjectURL(file);
    // One at a time, so that a dropped album never fills the server's queue.
    previous = previous.then(() => tagInto(card, file, model));
    return card;
  });
  byId("results").prepend(...cards);
}

byId("files").addEventListener("change", ({ target }) => {
  addFiles(target.files);
  target.value = "";
});
byId("model").addEventListener("change", showModel);
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  showModel();
});
document.addEventListener("paste", (event) => addFiles(event.clipboardData.files));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") addFiles(event.dataTransfer.files);
  });
}
showModel();
