// Line charts, drawn by uPlot.

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const ROW_AXIS = { title: "Row", label: "Rows", tick: compact, format: whole, whole: true };
const DAY_MS = 86_400_000;
const LAST_MS = Date.UTC(9999, 11, 31);
const WHOLE_STEPS = Array.from({ length: 16 }, (_, n) => [1, 2, 5].map((m) => m * 10 ** n)).flat();

const charts = new Map();
// A refresh draws a chart anew. What the reader did to it is kept here, by the chart's `about`.
const zooms = new Map();
const hiddenLines = new Set();
let rowAxis = ROW_AXIS;

/**
 * From now on, charts along rows show this timeline's event times. Rows stay evenly spaced, since
 * events come in bursts, or share a date. So ticks stand only at points, whose times are known.
 */
function useEventTimes({ rows, times }) {
  const known = new Map(times.map((time, n) => [rows[n], time]).filter(([, time]) => time != null && Math.abs(time) < LAST_MS));
  const all = [...known.values()];
  const span = Math.max(...all) - Math.min(...all);
  const parts = (row) => new Date(known.get(row)).toISOString().slice(0, -5).split("T");
  const ofDay = (row) => parts(row)[1].slice(0, span < 3_600_000 ? 8 : 5);
  const datesSuffice = span > 60 * DAY_MS || all.every((time) => time % DAY_MS === 0);
  rowAxis = !known.size ? ROW_AXIS : {
    title: "Row",
    label: "Event time (UTC), and row",
    size: datesSuffice ? 48 : 66,
    gap: 10,
    tick: (row) => present([parts(row)[0], !datesSuffice && ofDay(row), compact(row + 1)]).join("\n"),
    format: (row) => (known.has(row) ? `${whole(row)}, at ${parts(row).join(" ")}` : whole(row)),
    splits: (plot) => spacedOut(plot, [...known.keys()], 92),
  };
}

/** Those of the x values in view that are so many pixels apart, and have room at the right edge. */
function spacedOut(plot, values, pixels) {
  const { min, max } = plot.scales.x;
  const gap = (pixels * devicePixelRatio * (max - min)) / plot.bbox.width;
  const kept = [];
  for (const value of values) {
    if (value >= min && value <= max - gap / 6 && !(value < kept.at(-1) + gap)) kept.push(value);
  }
  return kept;
}

const resizing = new ResizeObserver((entries) => {
  for (const { target, contentRect: { width } } of entries) {
    const plot = charts.get(target);
    if (plot && width) plot.setSize({ width, height: plot.height });
  }
});

function dropHiddenCharts() {
  for (const [holder, plot] of charts) {
    if (holder.isConnected) continue;
    resizing.unobserve(holder);
    plot.destroy();
    charts.delete(holder);
  }
}

/**
 * Lines are {title, values, colour, dash, width, dots}. Bands are pairs of lines' places, upper
 * first. `range` takes the data's least and greatest. `about` is for those who cannot see it.
 */
function chart({ about, x, lines, format, range, xAxis = rowAxis, alarms = [], bands = [], height = 230 }) {
  const holder = el("div.chart");
  const zoom = zooms.get(about);
  const font = `12px ${getComputedStyle(document.body).fontFamily}`;
  const rule = { stroke: colour("line"), width: 1 };
  const axis = { stroke: colour("soft"), font, labelFont: font, ticks: { show: false }, grid: rule };
  const tick = format === percent ? shortPercent : format;
  const widest = (_, ticks) => 18 + 7.5 * Math.max(3, ...(ticks ?? []).map((text) => text.length));
  const options = {
    width: 300,
    height,
    padding: [alarms.length ? 24 : 10, 22, 0, 0],
    scales: {
      x: { time: false, ...(zoom?.max > x[0] && zoom) },
      y: range ? { range: (_, ...ends) => range(...ends) } : {},
    },
    cursor: { y: false },
    axes: [
      {
        ...axis, grid: { show: false }, size: xAxis.size ?? 26, gap: xAxis.gap ?? 5, space: xAxis.space ?? 50, label: xAxis.label, labelSize: 18,
        values: (_, ticks) => ticks.map(xAxis.tick), ...(xAxis.whole && { incrs: WHOLE_STEPS }),
        ...(xAxis.splits && { splits: xAxis.splits }),
      },
      {
        ...axis, size: widest, values: (_, ticks) => ticks.map((value) => tick(value)),
        ...(format === whole && { incrs: WHOLE_STEPS }),
      },
    ],
    series: [
      { label: xAxis.title, value: (_, value) => xAxis.format(value) },
      ...lines.map((line) => ({
        label: line.title,
        show: !hiddenLines.has(`${about}: ${line.title}`),
        stroke: colour(line.colour),
        width: line.width ?? 2,
        dash: line.dash?.map((length) => length * devicePixelRatio),
        value: (_, value) => format(value),
        points: line.dots ? { show: true, size: 7, fill: colour(line.colour) } : lonePoints(line),
      })),
    ],
    bands: bands.map((pair) => ({ series: pair.map((n) => n + 1), fill: `${colour("model")}26` })),
    hooks: {
      draw: [(plot) => markAlarms(plot, alarms)],
      setScale: [({ scales: { x: { min, max } } }) => zooms.set(about, min > x[0] || max < x.at(-1) ? { min, max } : null)],
    },
  };
  const plot = new uPlot(options, [x, ...lines.map((line) => line.values)], holder);
  Object.assign(plot.ctx.canvas, { role: "img", ariaLabel: about });
  makeLegendButtons(plot, about);
  charts.set(holder, plot);
  resizing.observe(holder);
  return holder;
}

/** uPlot's legend hides a line on a click, but takes no keys and remembers nothing. */
function makeLegendButtons(plot, about) {
  const [, ...lines] = plot.series;
  const [, ...names] = plot.root.querySelectorAll(".u-series > th");
  const keyOf = (line) => `${about}: ${line.label}`;
  const note = () => lines.forEach((line, n) => {
    names[n].ariaPressed = line.show;
    hiddenLines[line.show ? "delete" : "add"](keyOf(line));
  });
  lines.forEach((line, n) => {
    Object.assign(names[n], { tabIndex: 0, role: "button", ariaPressed: line.show }).dataset.key = keyOf(line);
    names[n].onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      plot.setSeries(n + 1, { show: !line.show });
    };
  });
  plot.hooks.setSeries = [note];
}

/** A value with no neighbour makes no line, so it gets a dot. */
function lonePoints({ values, colour: name }) {
  const alone = (n) => values[n] != null && values[n - 1] == null && values[n + 1] == null;
  const lone = [...values.keys()].filter(alone);
  return { show: false, size: 6, fill: colour(name), filter: () => (lone.length ? lone : null) };
}

function markAlarms(plot, alarms) {
  const { ctx, bbox } = plot;
  const unit = devicePixelRatio;
  let free = -Infinity;
  ctx.save();
  ctx.setLineDash([]);
  Object.assign(ctx, { font: `bold ${11 * unit}px sans-serif`, textAlign: "center", textBaseline: "middle" });
  for (const alarm of alarms) {
    if (alarm.row < plot.scales.x.min || alarm.row > plot.scales.x.max) continue;
    const x = plot.valToPos(alarm.row, "x", true);
    ctx.fillStyle = colour(alarmKind(alarm).style);
    ctx.globalAlpha = alarms.length > 20 ? 0.3 : 0.7;
    ctx.fillRect(x - unit / 2, bbox.top - 3 * unit, unit, bbox.height + 3 * unit);
    ctx.globalAlpha = 1;
    if (x < free) continue;
    free = x + 22 * unit;
    ctx.beginPath();
    ctx.arc(x, bbox.top - 13 * unit, 10 * unit, 0, 2 * Math.PI);
    ctx.fill();
    ctx.fillStyle = colour("card");
    ctx.fillText(alarm.number, x, bbox.top - 12.5 * unit);
  }
  ctx.restore();
}

const shareRange = (least, most) => [Math.max(0, (least ?? 0) - 0.03), Math.min(1, (most ?? 1) + 0.03)];
const fromZero = (_, most) => [0, most > 0 ? 1.08 * most : 1];
const seriesOf = (timeline, name) =>
  timeline.series.find(([its]) => its === name)?.[1] ?? timeline.rows.map(() => null);
