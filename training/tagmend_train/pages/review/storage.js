// The browser's storage. The page still works where that is blocked or full.

const STORAGE_PREFIX = `tagmend:${content.id}:`;

function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    $("#warning").textContent = "This browser cannot keep decisions: download them before you leave.";
    return undefined;
  }
}

const remember = (name, value) =>
  withStorage((storage) => storage.setItem(STORAGE_PREFIX + name, JSON.stringify(value)));
const recall = (name) => withStorage((storage) => JSON.parse(storage.getItem(STORAGE_PREFIX + name)));

// The stored [rest of the key, text] whose key starts with `prefix`.
function storedUnder(prefix) {
  const entries = withStorage((storage) => Object.entries(storage)) ?? [];
  return entries.filter(([key]) => key.startsWith(prefix)).map(([key, text]) => [key.slice(prefix.length), text]);
}
