// Line charts, drawn by uPlot.

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const ROW_AXIS = { title: "Row", label: "Rows", tick: compact, format: whole, whole: true };
const WHOLE_STEPS = Array.from({ length: 16 }, (_, n) => [1, 2, 5].map((m) => m * 10 ** n)).flat();

const charts = new Map();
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
function chart({ about, x, lines, format, range, xAxis = ROW_AXIS, alarms = [], bands = [], height = 230 }) {
  const holder = el("div.chart", { role: "img", "aria-label": about });
  const font = `12px ${getComputedStyle(document.body).fontFamily}`;
  const rule = { stroke: colour("line"), width: 1 };
  const axis = { stroke: colour("soft"), font, labelFont: font, ticks: { show: false }, grid: rule };
  const tick = format === percent ? shortPercent : format;
  const widest = (_, ticks) => 18 + 7.5 * Math.max(3, ...(ticks ?? []).map((text) => text.length));
  const options = {
    width: 300,
    height,
    padding: [alarms.length ? 24 : 10, 22, 0, 0],
    scales: { x: { time: false }, y: range ? { range: (_, ...ends) => range(...ends) } : {} },
    cursor: { y: false },
    axes: [
      {
        ...axis, grid: { show: false }, size: 26, space: xAxis.space ?? 50, label: xAxis.label, labelSize: 18,
        values: (_, ticks) => ticks.map(xAxis.tick), ...(xAxis.whole && { incrs: WHOLE_STEPS }),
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
        stroke: colour(line.colour),
        width: line.width ?? 2,
        dash: line.dash?.map((length) => length * devicePixelRatio),
        value: (_, value) => format(value),
        points: line.dots ? { show: true, size: 7, fill: colour(line.colour) } : lonePoints(line),
      })),
    ],
    bands: bands.map((pair) => ({ series: pair.map((n) => n + 1), fill: `${colour("model")}26` })),
    hooks: { draw: [(plot) => markAlarms(plot, alarms)] },
  };
  charts.set(holder, new uPlot(options, [x, ...lines.map((line) => line.values)], holder));
  resizing.observe(holder);
  return holder;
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
