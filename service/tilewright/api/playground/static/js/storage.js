// The browser's storage, which may be full: the page then works on without it.

export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const load = (storage, name) => JSON.parse(storage.getItem(name));

/** Whether it fitted. An older value never stays behind. */
export function save(storage, name, value) {
  storage.removeItem(name);
  try {
    storage.setItem(name, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
