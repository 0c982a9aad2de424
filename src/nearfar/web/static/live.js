// The live view. A figure is shown only while the server answers and says that it still holds.
import { ask } from "./api.js";
import { byId, h, icon, notice, number, plural, range, refill, sentence, svg } from "./dom.js";
import { zoneTable } from "./figures.js";
import { HistoryPlot } from "./plot.js";

const STATE_NAMES = {
  online: "Online",
  starting: "Starting",
  offline: "Offline",
  frozen: "Picture frozen",
  blank: "Picture blank",
  error: "Error",
  stale: "No recent count",
  stopped: "Not watched",
  lost: "No connection",
};
const RANGES = { "10 min": 600, Hour: 3600, Day: 86_400, Week: 604_800 };
const POLL_MS = 1000;
const PATIENCE_SECONDS = 4;

const clock = (seconds) => {
  const date = new Date(1000 * seconds);
  return date.toDateString() === new Date().toDateString()
    ? date.toLocaleTimeString()
    : date.toLocaleString();
};

export class Live {
  constructor() {
    Object.assign(this, { cards: new Map(), seconds: RANGES["10 min"], answer: null, problem: null });
    this.poll();
    setInterval(() => this.render(), POLL_MS / 2);
    document.addEventListener("visibilitychange", () => this.render());
  }

  async poll() {
    const asked = Date.now();
    try {
      Object.assign(this, {
        answer: await ask("api/cameras", { seconds: PATIENCE_SECONDS }),
        asked,
        problem: null,
      });
    } catch (error) {
      this.problem = error.message;
    }
    setTimeout(() => this.poll(), POLL_MS);
    this.render();
  }

  /** The server's time, which this machine's clock need not match. */
  get now() {
    return this.answer.now + Math.abs(Date.now() - this.asked) / 1000;
  }

  /** The camera as it may be shown at this moment. */
  current(camera) {
    const expired = camera.state === "online" && this.now > camera.expires;
    if (!this.problem && !expired) return camera;
    const zones = Object.fromEntries(Object.keys(camera.zones).map((name) => [name, {}]));
    return { camera: camera.camera, rules: camera.rules, zones, state: this.problem ? "lost" : "stale" };
  }

  render() {
    const { answer, problem } = this;
    const cameras = answer?.cameras.map((camera) => this.current(camera)) ?? [];
    const down = cameras.filter(({ state }) => state !== "online").map(({ camera }) => camera);
    const alerts = answer?.active_alerts ?? [];
    refill(
      byId("live-problem"),
      problem
        ? notice(
            "alarm",
            h("b", "Nothing here is live. "),
            sentence(problem),
            answer && ` The last answer came at ${clock(answer.now)}.`,
          )
        : answer?.watching === false &&
            notice(
              "alarm",
              h("b", "No watcher is running. "),
              "Nothing is being counted, and no alert will be sent.",
            ),
    );
    refill(
      byId("live-summary"),
      !problem &&
        answer && [
          `${cameras.length - down.length} of ${plural(cameras.length, "camera")} online. `,
          down.length > 0 && h("b.trouble", `Not counting: ${down.join(", ")}. `),
          alerts.length > 0 && h("b.trouble", `${plural(alerts.length, "open alert")}.`),
        ],
    );
    document.title = problem || down.length || alerts.length ? "⚠ nearfar" : "nearfar";
    refill(
      byId("ranges"),
      Object.entries(RANGES).map(([label, seconds]) =>
        h(
          "button.quiet",
          {
            "aria-pressed": seconds === this.seconds,
            onclick: () => Object.assign(this, { seconds }).render(),
          },
          label,
        ),
      ),
    );
    if (!answer) return;
    this.renderCards(cameras);
    const isKnown = !problem && answer.watching;
    refill(byId("alerts-title"), isKnown ? "Open alerts" : "Alerts, as last known");
    refill(byId("active-alerts"), alerts.map(alertLine), !alerts.length && h("li.hint", "None."));
    refill(
      byId("recent-alerts"),
      answer.recent_alerts.filter(({ id }) => !alerts.some((open) => open.id === id)).map(alertLine),
    );
  }

  renderCards(cameras) {
    for (const [name, card] of this.cards) {
      if (cameras.some(({ camera }) => camera === name)) continue;
      card.element.remove();
      this.cards.delete(name);
    }
    for (const camera of cameras) {
      const card = this.cards.get(camera.camera) ?? this.addCard(camera.camera);
      const isOnline = camera.state === "online";
      card.element.className = `camera ${isOnline ? camera.level : "down"}`;
      refill(card.figures, cameraFigures(camera));
      if (!byId("camera-view").hidden && !document.hidden) card.plot.show(camera, this.seconds, this.now);
    }
  }

  addCard(name) {
    const [figures, plot] = [h("div.camera-figures"), new HistoryPlot(name)];
    const card = { figures, plot, element: h("article", { "aria-label": name }, figures, plot.element) };
    byId("cameras").append(card.element);
    this.cards.set(name, card);
    return card;
  }
}

function cameraFigures(camera) {
  const isOnline = camera.state === "online";
  const level = isOnline && camera.level !== "clear" && camera.level;
  const zones = Object.entries(camera.zones).map(([name, zone]) => ({
    ...zone,
    name: [name, levelTag(zone.level)],
  }));
  return [
    h(
      "header",
      h("h2", camera.camera),
      isOnline && h("time.hint", clock(camera.time)),
      level ? levelTag(level) : isOnline && h("span.tag.online", "Online"),
    ),
    isOnline
      ? h(
          "div.reading",
          zoneMap(camera),
          h("p.headline", h("strong", number(camera.count)), camera.count === 1 ? " person" : " people"),
          h("p.interval", `90% interval: ${range(camera.interval)}`),
          camera.density != null &&
            h("p.interval", `${number(camera.density)} per m², peak ${number(camera.peak_density)}`),
        )
      : h(
          "div.reading.unknown",
          h("p.outage", icon("alert"), STATE_NAMES[camera.state]),
          h("p", "The count is unknown. ", Boolean(camera.detail) && sentence(camera.detail)),
        ),
    zoneTable(zones),
  ];
}

/** Where the zones lie in the camera's view, each with its count and in the colour of its level. */
function zoneMap({ outlines, zones, width, height }) {
  const size = [120, (120 * height) / width || 68];
  const scaled = (share) => share.map((value, axis) => value * size[axis]);
  const shapes = outlines
    .filter(({ name }) => Object.hasOwn(zones, name))
    .map(({ name, polygon, inside }) => {
      const [x, y] = scaled(inside);
      return svg(
        "g",
        { class: zones[name].level },
        svg("title", {}, name),
        svg("polygon", { points: polygon.map(scaled).join(" ") }),
        svg("text", { x, y }, number(zones[name].count)),
      );
    });
  return (
    shapes.length > 0 &&
    svg("svg", { class: "zone-map", viewBox: `0 0 ${size.join(" ")}`, "aria-hidden": true }, shapes)
  );
}

const levelTag = (level) => (level === "warning" || level === "critical") && h(`span.tag.${level}`, level);

function alertLine({ level, time, message }) {
  return h(
    "li.alert",
    h(
      "div.row.apart",
      h(`span.tag.${level}`, level === "clear" ? "cleared" : level),
      h("time.hint", clock(time)),
    ),
    h("p", message),
  );
}
