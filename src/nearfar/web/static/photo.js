// One photo and what its user has done to it. Every figure comes from the server, which keeps nothing.
import { asJson, ask } from "./api.js";
import { dotsOf } from "./dots.js";
import { restore, store } from "./storage.js";

const UNDO_STEPS = 1000;
const NO_SCENE = { zones: [], ignore: [], ground: { points: [] } };

export class Photo {
  /** `onChange(photo)` is called whenever there is something new to show. */
  constructor(file, info, onChange) {
    Object.assign(this, { file, info, onChange, entry: { source: file.name }, waiting: "Waiting…" });
    Object.assign(this, { past: [], future: [], ignored: [] });
  }

  async count() {
    const wait = (waiting) => this.onChange(Object.assign(this, { waiting }));
    this.entry = { source: this.file.name };
    wait("Counting…");
    try {
      const most = this.info.limits.upload_bytes;
      if (this.file.size > most) throw new Error(`the file is over the limit of ${most / 1e6} MB`);
      const body = new FormData();
      body.append("image", this.file);
      const { entry, view } = await ask("api/view", {
        method: "POST",
        body,
        onBusy: () => wait("The server is busy…"),
      });
      Object.assign(this, {
        entry: { ...entry, source: this.file.name },
        view,
        version: this.info.method.version,
        size: [entry.width, entry.height],
      });
      const seed = crypto.getRandomValues(new Uint32Array(1))[0];
      // A state is never changed, only replaced. `checked` is null before a spot check has begun.
      this.fresh = {
        added: [],
        removed: [],
        scene: { ...NO_SCENE, ...this.info.scene },
        seed,
        checked: null,
      };
      this.state = this.downloaded = restore(this) ?? this.fresh;
      await this.measure();
    } catch (error) {
      this.entry.error = error.message;
    }
    wait(null);
  }

  change(part) {
    this.past = [...this.past.slice(-UNDO_STEPS), this.state];
    this.future = [];
    this.become({ ...this.state, ...part });
  }

  changeScene(part) {
    this.change({ scene: { ...this.state.scene, ...part } });
  }

  replaceScene(scene) {
    this.change({ scene: { ...NO_SCENE, ...scene } });
  }

  discardEdits() {
    this.change({ ...this.fresh, seed: this.state.seed });
  }

  undo() {
    this.step(this.past, this.future);
  }

  redo() {
    this.step(this.future, this.past);
  }

  step(from, to) {
    if (!from.length) return;
    to.push(this.state);
    this.become(from.pop());
  }

  become(state) {
    this.state = state;
    store(this);
    this.onChange(this);
    this.measure();
  }

  get hasEdits() {
    return (
      Boolean(this.state) &&
      JSON.stringify({ ...this.state, seed: 0 }) !== JSON.stringify({ ...this.fresh, seed: 0 })
    );
  }

  get hasUndownloadedEdits() {
    return this.hasEdits && this.state !== this.downloaded;
  }

  get dots() {
    return dotsOf(this.view, this.state, this.ignored);
  }

  get standing() {
    return this.dots.filter(({ kind }) => kind !== "removed");
  }

  get dotsForServer() {
    return { width: this.size[0], height: this.size[1], points: this.standing.map(({ x, y }) => [x, y]) };
  }

  /** What the ground points still lack, if any have been placed. Until then they are left out of the scene. */
  get groundLacks() {
    const { points } = this.state.scene.ground;
    if (points.length && points.length < 4) return `${4 - points.length} more needed`;
    return points.some(({ metres }) => metres.includes(null)) ? "each needs its x and y in metres" : null;
  }

  get scene() {
    const { ground, ...rest } = this.state.scene;
    return ground.points.length && !this.groundLacks ? { ...rest, ground } : rest;
  }

  /** Resolves when the figures are those of the newest state, or `problem` says why they are not. */
  measure() {
    return (this.measuring ??= this.catchUp().finally(() => (this.measuring = null)));
  }

  async catchUp() {
    while (this.measured !== this.state) {
      const { state, standing, scene } = this;
      const model = { found: this.view.points, interval: this.entry.interval };
      const spot_check = state.checked === null ? null : { seed: state.seed, checked: state.checked };
      try {
        const { ignored, ...figures } = await ask(
          "api/review",
          asJson({ ...this.dotsForServer, ...model, scene, spot_check }),
        );
        const edits = { added: state.added.length, removed: state.removed.length };
        this.figures = { ...figures, edits, ignored_areas: figures.scene_error ? 0 : scene.ignore.length };
        Object.assign(this, {
          ignored: ignored.map((index) => standing[index].position),
          measured: state,
          problem: null,
        });
      } catch (error) {
        this.problem = error.message;
        return this.onChange(this);
      }
      this.onChange(this);
    }
  }

  /** The entry as it stands after the corrections. */
  get reviewed() {
    return { ...this.entry, ...this.figures };
  }
}
