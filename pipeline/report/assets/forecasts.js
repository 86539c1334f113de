// A stream's series, those in most need first, and one's forecasts against what happened.

const SERIES_AT_FIRST = 8;

function forecastCards({ series }) {
  if (!series) return null;
  const [detail, list] = [el("div"), el("div")];
  const sizeOf = ({ latest }) => Math.abs(sum(latest.label));
  const largest = series.listed.reduce((a, b) => (sizeOf(b) > sizeOf(a) ? b : a));
  const picked = { line: largest, find: "", listed: SERIES_AT_FIRST };
  const pick = (change) => {
    Object.assign(picked, change);
    refill(list, seriesList(series, picked, pick));
    if (!change.line) return;
    refill(detail, forecastCard(picked.line));
    dropHiddenCharts();
  };
  detail.append(forecastCard(picked.line));
  if (series.count === 1) return detail;
  pick({});
  return [
    card(
      "Series",
      sentence(`Of ${whole(series.count)} series, ${whole(series.needy)} need a look, and come first. The largest is drawn below, until you choose another.`),
      el("input", {
        type: "search", placeholder: "Find a series", "aria-label": "Find a series",
        oninput: (event) => pick({ find: event.target.value.trim().toLowerCase() }),
      }),
      list,
    ),
    detail,
  ];
}

function seriesList({ listed: lines, count }, picked, pick) {
  const matching = lines.filter(({ name }) => name.toLowerCase().includes(picked.find));
  const columns = [
    ["Series", ".text", (line) => el("button.link", { "data-key": line.name, onclick: () => pick({ line }) }, named(line.name))],
    ["State", ".text", ({ level, reason }) => el(`span.level-${level}`, reason), ({ level, reason }) => `${level} ${reason}`],
    ["Error lately", "", ({ recent }) => number(recent)],
    ["All forecasts", ".wide", ({ score }) => number(score)],
    ["Best baseline", ".wide", ({ baseline }) => number(baseline)],
    ["Scored", ".wide", ({ scored }) => whole(scored)],
  ];
  const more = () => pick({ listed: picked.listed + 50 });
  return [
    matching.length ? table(columns, matching, (line) => line === picked.line, picked.listed) : aside("No series here has such a name."),
    matching.length > picked.listed && el("button.link", { "data-key": "", onclick: more }, `Show more of the ${whole(matching.length)} series`),
    count > lines.length && aside(`${whole(count - lines.length)} series in less need of attention are left out. They are in series.jsonl.`),
  ];
}

function forecastCard({ name, latest: { time, label, forecast, lower, upper, seasonal } }) {
  const isDated = time.every((seconds, n) => seconds != null && Math.abs(1000 * seconds) < LAST_MS && !(seconds <= time[n - 1]));
  const ends = time.every((seconds) => seconds % 86_400 === 0) ? 10 : time.every((seconds) => seconds % 60 === 0) ? 16 : 19;
  const date = (seconds) => (seconds == null ? "–" : new Date(1000 * seconds).toISOString().slice(0, ends));
  const xAxis = isDated
    ? { title: "Time (UTC)", size: ends > 10 ? 44 : 26, tick: (x) => date(x).replace("T", "\n"), format: date, splits: (plot) => spacedOut(plot, time, 92) }
    : { title: "Step", label: "Steps before the last", tick: whole, format: whole, whole: true };
  const inside = label.filter((value, n) => lower[n] <= value && value <= upper[n]).length;
  const lines = [
    { title: "Upper bound", colour: "model", values: upper, width: 0 },
    { title: "Lower bound", colour: "model", values: lower, width: 0 },
    { title: "Forecast", colour: "model", values: forecast },
    { title: "What happened", colour: "ink", values: label, width: 1.25, dots: label.length <= 40 },
    seasonal.some((value) => value != null) && { title: "A season before", colour: "c2", values: seasonal, width: 1.25, dash: [6, 3] },
  ];
  const x = isDated ? time : time.map((_, n) => n + 1 - time.length);
  const plot = chart({ about: `Forecasts against what happened ${name}`, x, xAxis, lines: present(lines), format: number, bands: [[0, 1]], height: 270 });
  plot.classList.add("interval");
  return card(
    "Forecasts against what happened",
    sentence(
      `The latest ${counted(label.length, "scored forecast")}`, name && [" for ", named(name)],
      `. The band is the 90% interval, which held ${whole(inside)} of them.`,
    ),
    plot,
  );
}
