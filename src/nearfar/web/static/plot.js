// A camera's history. Where nothing was counted the line breaks, and the time is shaded.
import { ask } from "./api.js";
import { h, number, refill } from "./dom.js";

const MEASURES = { count: "people", density: "people per m²", peak_density: "peak per m²" };
const HEIGHT = 150;
const LEAST_REFRESH_SECONDS = 2;

const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export class HistoryPlot {
  constructor(camera) {
    Object.assign(this, { camera, points: [], choices: new Map(), thresholds: {}, span: [0, 1] });
    this.picker = h("select", { "aria-label": `What to plot for ${camera}` });
    this.readout = h("span.hint");
    const frame = h("div.plot", { role: "img", "aria-label": `History of ${camera}` });
    this.element = h("div.history", h("div.row.apart", this.picker, this.readout), frame);
    const axis = {
      stroke: colour("faint"),
      font: "11px system-ui, sans-serif",
      ticks: { show: false },
      grid: { stroke: colour("line"), width: 1 },
    };
    this.plot = new uPlot(
      {
        width: 300,
        height: HEIGHT,
        legend: { show: false },
        cursor: { y: false, drag: { x: false } },
        scales: {
          x: { range: () => this.span },
          y: {
            range: (_, least, most) => [0, 1.12 * Math.max(most || 1, ...Object.values(this.thresholds))],
          },
        },
        axes: [
          {
            ...axis,
            size: 24,
            space: 80,
            grid: { show: false },
            values: (_, ticks) => ticks.map((tick) => this.label(tick)),
          },
          { ...axis, size: 42, space: 28 },
        ],
        series: [
          {},
          {
            stroke: colour("accent"),
            width: 2,
            points: { show: false, filter: () => this.lonePoints(), size: 4, fill: colour("accent") },
          },
        ],
        hooks: {
          drawClear: [() => this.shadeGaps()],
          draw: [() => this.drawThresholds()],
          setCursor: [() => this.read()],
        },
      },
      [[], []],
      frame,
    );
    new ResizeObserver(
      () => frame.clientWidth && this.plot.setSize({ width: frame.clientWidth, height: HEIGHT }),
    ).observe(frame);
  }

  /** Called often. It asks for the series again only when about a pixel of time has passed. */
  show(status, seconds, now) {
    for (const [zone, figures] of [["", status], ...Object.entries(status.zones)]) {
      for (const [measure, unit] of Object.entries(MEASURES)) {
        if (measure === "count" || figures[measure] != null)
          this.choices.set(JSON.stringify([zone, measure]), `${zone || "Whole picture"}: ${unit}`);
      }
    }
    refill(
      this.picker,
      [...this.choices].map(([value, label]) => h("option", { value }, label)),
    );
    const [zone, measure] = JSON.parse(this.picker.value);
    const wanted = `${this.picker.value} ${seconds}`;
    const isDue =
      wanted !== this.loaded || Math.abs(now - this.span[1]) > Math.max(LEAST_REFRESH_SECONDS, seconds / 600);
    if (!isDue || this.isLoading) return;
    const thresholds =
      status.rules.find((rule) => rule.zone === zone && rule.measure === measure)?.thresholds ?? {};
    this.load(zone, seconds, wanted).then(() => {
      Object.assign(this, { thresholds, span: [now - seconds, now], isLoading: false });
      this.plot.setData([this.points.map(({ time }) => time), this.points.map((point) => point[measure])]);
    });
  }

  async load(zone, seconds, wanted) {
    this.isLoading = true;
    try {
      this.points = (
        await ask(`api/cameras/history?${new URLSearchParams({ camera: this.camera, zone, seconds })}`, {
          seconds: 30,
        })
      ).points;
    } catch {
      const last = this.points.at(-1);
      if (wanted !== this.loaded) this.points = [];
      else if (last?.count != null)
        this.points.push({ time: last.time + 0.001, count: null, density: null, peak_density: null });
    }
    this.loaded = wanted;
  }

  label(seconds) {
    const day = this.span[1] - this.span[0] > 100_000 && { weekday: "short", day: "numeric" };
    return new Date(1000 * seconds).toLocaleString([], day || { hour: "2-digit", minute: "2-digit" });
  }

  /** Readings between two gaps, which no line would show. */
  lonePoints() {
    const values = this.plot?.data[1] ?? [];
    return values.flatMap((value, index) =>
      value != null && values[index - 1] == null && values[index + 1] == null ? [index] : [],
    );
  }

  shadeGaps() {
    if (!this.plot) return;
    const { ctx, bbox } = this.plot;
    const x = (time) =>
      Math.min(bbox.left + bbox.width, Math.max(bbox.left, this.plot.valToPos(time, "x", true)));
    ctx.save();
    ctx.fillStyle = colour("bad-wash")();
    this.points.forEach(({ time, count }, index) => {
      const [left, right] = [x(time), x(this.points[index + 1]?.time ?? this.span[1])].map(Math.round);
      if (count == null) ctx.fillRect(left, bbox.top, Math.max(1, right - left), bbox.height);
    });
    ctx.restore();
  }

  drawThresholds() {
    for (const [level, threshold] of Object.entries(this.thresholds)) {
      const { ctx, bbox } = this.plot;
      const y = this.plot.valToPos(threshold, "y", true);
      ctx.save();
      ctx.setLineDash([4, 4].map((length) => length * devicePixelRatio));
      Object.assign(ctx, {
        strokeStyle: colour(level === "critical" ? "bad" : "warn")(),
        lineWidth: devicePixelRatio,
      });
      ctx.stroke(new Path2D(`M${bbox.left} ${y}h${bbox.width}`));
      ctx.restore();
    }
  }

  read() {
    const index = this.plot?.cursor.idx;
    const [time, value] = index == null ? [] : this.plot.data.map((column) => column[index]);
    refill(this.readout, time && `${value == null ? "unknown" : number(value)} at ${this.label(time)}`);
  }
}
