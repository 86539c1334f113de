// The precision-recall curve, and the matrix at a threshold that the reader moves along it.

// The threshold that the reader chose for each stream. It outlasts a refresh.
const thresholds = new Map();

/** The curve's points, with the pipeline's own flags among them as `own`. */
function curvePoints({ curve, so_far: { found, false: wrong, precision } }, settings) {
  const points = curve.map(([threshold, flagged, hits]) => ({ threshold, flagged, found: hits }));
  const threshold = settings?.flag_rate == null ? settings?.threshold : null;
  // A precision of 0 does not tell how many were flagged, so the curve must.
  const reached = points.find((point) => (threshold == null ? point.found === 0 : point.threshold >= threshold));
  const own = { threshold, found, flagged: precision === 0 ? reached?.flagged ?? 0 : found + wrong, isOwn: true };
  const isBelow = (point) => (threshold == null ? point.flagged > own.flagged : point.threshold < threshold);
  return [...points.filter(isBelow), own, ...points.filter((point) => !isBelow(point) && point.threshold !== threshold)];
}

function thresholdCards(view, settings) {
  const points = curvePoints(view, settings);
  const { positive, positives, scored } = view.so_far;
  const chosen = thresholds.get(view.name);
  const start = points.findLastIndex((point) => (chosen == null ? point.isOwn : !point.isOwn && point.threshold <= chosen));
  const drawable = points.filter(({ flagged }) => flagged > 0).reverse().sort((a, b) => a.found - b.found);
  const precisionOf = (point) => point.found / point.flagged;
  const plot = chart({
    about: "Precision against recall, over all thresholds",
    x: drawable.map((point) => point.found / positives),
    xAxis: { title: "Recall", label: "Recall: the share of positives found", tick: shortPercent, format: percent },
    lines: [
      { title: "Precision", colour: "model", values: drawable.map(precisionOf) },
      { title: "This threshold", colour: "concept", values: drawable.map(() => null), dots: true },
      { title: "Chance", colour: "constant", values: drawable.map(() => positives / scored), width: 1.25, dash: [6, 3] },
    ],
    format: percent,
    range: () => [0, 1],
  });
  const [value, words, matrix] = [el("output"), sentence(), el("div.beside")];
  const slider = el("input", { type: "range", min: 0, max: points.length - 1, value: Math.max(start, 0), "aria-label": "Threshold", "data-key": "threshold" });
  const show = () => {
    const point = points[slider.value];
    value.value = slider.ariaValueText = thresholdWords(point, settings);
    words.replaceChildren(...present([
      `It flags ${counted(point.flagged, "row")}, and finds ${whole(point.found)} of the ${whole(positives)} of class `, named(positive),
      `. That is a recall of ${percent(point.found / positives)}`, point.flagged > 0 && ` and a precision of ${percent(precisionOf(point))}`, ".",
    ]));
    matrix.replaceChildren(confusionCard(flagsAsConfusion(view, point), `Threshold: ${value.value}.`));
    const { data, setData, redraw } = charts.get(plot);
    setData(data.with(2, drawable.map((other) => (other === point ? precisionOf(point) : null))), false);
    redraw();
  };
  slider.oninput = () => {
    const { isOwn, threshold } = points[slider.value];
    thresholds.set(view.name, isOwn ? null : threshold);
    show();
  };
  queueMicrotask(() => charts.has(plot) && show()); // After uPlot, which sets its scales in one too.
  const advice = aside("A lower threshold finds more, and more of its flags are false. To use one, give it to ", el("code", "--threshold"), ".");
  return el("div.pair", card("What it finds", el("label.threshold", el("span", "Threshold: ", value), slider), words, plot, advice), matrix);
}

function thresholdWords({ threshold, isOwn }, settings) {
  // Near 1, the usual four digits would make neighbours look alike.
  const digits = threshold > 0.999 ? threshold.toString() : number(threshold);
  if (!isOwn) return digits;
  if (threshold != null) return `${digits}, as in this run`;
  return settings ? `the top ${shortPercent(settings.flag_rate)} of rows, as in this run` : "the pipeline's own";
}

function flagsAsConfusion({ confusion, so_far: { positive, positives, scored } }, { flagged, found }) {
  const others = confusion.classes.filter((name) => name !== positive);
  const other = others.length === 1 ? others[0] : `not ${positive}`;
  const [missed, wrong] = [positives - found, flagged - found];
  return {
    classes: [other, positive],
    rows: [scored - positives, positives],
    cells: [[scored - positives - wrong, wrong], [missed, found]],
    class_count: 2,
    mistakes: [[other, positive, wrong], [positive, other, missed]].filter(([, , count]) => count > 0).sort((a, b) => b[2] - a[2]),
    exact: true,
  };
}
