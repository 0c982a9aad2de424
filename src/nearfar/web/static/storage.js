// Edits outlive the tab in the browser's own storage, under the hashes of the photo and the model.
// They refer to the model's dots by position, and a later release finds others, so those are kept with them.
import { toast } from "./api.js";

const keyOf = ({ entry, info: { method } }, format = 2) =>
  [`nearfar-edits-${format}`, entry.sha256, method.model_sha256, method.zoom].join(" ");

/** Format 1's key ends in the count, and it holds the state alone. */
const keysOfFormat1 = (photo) =>
  Object.keys(localStorage).filter((key) => key.startsWith(`${keyOf(photo, 1)} `));

export function store(photo) {
  const { state, version } = photo;
  const { count, interval, too_small } = photo.entry;
  const { points, radii } = photo.view;
  const kept = { state, version, entry: { count, interval, too_small }, view: { points, radii } };
  try {
    if (photo.hasEdits) localStorage.setItem(keyOf(photo), JSON.stringify(kept));
    else localStorage.removeItem(keyOf(photo));
    for (const key of keysOfFormat1(photo)) localStorage.removeItem(key);
  } catch {
    if (!photo.warned) toast("This browser cannot keep your edits. Download them before you leave.");
    photo.warned = true;
  }
}

/** Gives the stored state, if any, and puts back into `photo` the dots that it was made on. */
export function restore(photo) {
  const back = `Your earlier edits to ${photo.file.name} are back`;
  try {
    const kept = JSON.parse(localStorage.getItem(keyOf(photo)));
    if (kept) {
      Object.assign(photo.entry, kept.entry);
      Object.assign(photo.view, kept.view);
      const whose = kept.version === photo.version ? "" : `, on the dots that nearfar ${kept.version} found`;
      photo.version = kept.version;
      toast(`${back}${whose}.`);
      return kept.state;
    }
    const [key] = keysOfFormat1(photo);
    if (!key) return null;
    const state = JSON.parse(localStorage.getItem(key));
    const lost = state.removed.length || state.checked !== null;
    toast(`${back}${lost ? ", except removals and the spot check: this release finds other dots" : ""}.`);
    return { ...state, removed: [], checked: null };
  } catch {
    return null;
  }
}
