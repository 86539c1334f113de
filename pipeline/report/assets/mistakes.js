// What a stream's model gets wrong, and whether it knows how sure to be.

const FEWEST_IN_BIN = 10;

function mistakeCards(view, settings) {
  if (view.measure === "mae") return el("div.pair", errorsCard(view), coverageCard(view));
  const hasCurve = view.curve.length > 0;
  const title = hasCurve ? "Its most probable class" : undefined;
  return [
    hasCurve && view.measure !== "recall" && thresholdCards(view, settings),
    el("div.pair", (!hasCurve || view.confusion.class_count > 2) && confusionCard(view.confusion, null, title), calibrationCard(view)),
  ];
}

function confusionCard(confusion, note = null, title = "What it gets wrong") {
  const { classes, rows, cells, class_count: count, mistakes, exact } = confusion;
  const others = cells.map((line, n) => rows[n] - sum(line));
  const hasOthers = others.some((lost) => lost > 0);
  const few = classes.length <= 4;
  // Cut short, long names could look the same. So they are numbered, and a column has only the number.
  const numbered = classes.some((name) => name.length > 12);
  const heading = (n, scope) => el(
    "th",
    { title: classes[n], scope },
    few && el("span.soft", scope === "row" ? "was " : "said "),
    numbered && el("strong", `#${order.indexOf(n) + 1} `),
    !(numbered && scope === "col") && el("bdi", shorten(classes[n], 160)),
  );
  const order = [...classes.keys()].sort((a, b) => classes[a].localeCompare(classes[b], "en", { numeric: true }));
  const cell = (times, of, right) => el(
    "td",
    { title: counted(times, "row"), style: { background: tint(right ? "good" : "concept", (0.55 * times) / of) } },
    few ? percent(times / of) : times > 0 && (times / of < 0.005 ? "<1" : whole((100 * times) / of)),
    el("small", counted(times, "row")),
  );
  const matrix = el(
    `table.matrix${few ? ".few" : hasOthers || classes.some((name) => name.length > 3) ? ".upright" : ""}`,
    el("thead", el(
      "tr",
      el("th"),
      order.map((n) => heading(n, "col")),
      hasOthers && el("th", el("em", "other")),
    )),
    el("tbody", order.map((n) => el(
      "tr",
      heading(n, "row"),
      order.map((m) => cell(cells[n][m], rows[n], n === m)),
      hasOthers && cell(others[n], rows[n], false),
    ))),
  );
  const mistake = ([label, said, times]) =>
    [named(label), " taken for ", named(said), `, ${exact ? "" : "at least "}${counted(times, "time")}`];
  return card(
    title,
    sentence(mistakes.length ? ["The commonest mistake is ", mistake(mistakes[0]), ". "] : "It made no mistake. ", note),
    el("div.scroll", matrix),
    aside(
      "Each line is a true class, split by what the model said, in percent. Green is right.",
      count > classes.length && ` These are the ${classes.length} commonest of ${whole(count)} classes.`,
      !exact && " Rare mistakes are counted under “other”.",
    ),
    count > 2 && mistakes.length > 1 &&
      aside("Next: ", mistakes.slice(1).map((next, n) => [n > 0 && "; ", mistake(next)]), "."),
  );
}

/** Whether a share of so many rows is further from what was aimed at than chance explains. */
const isOff = (share, aim, rows) => Math.abs(share - aim) * rows > 0.5 + 3 * Math.sqrt(aim * (1 - aim) * rows);

/** The verdict comes from the same bins as the figures that it quotes. */
function calibrationWords(bins) {
  const rows = sum(bins.map((bin) => bin[2]));
  const gapOf = ([said, right]) => Math.abs(said - right);
  const gap = sum(bins.map((bin) => gapOf(bin) * bin[2])) / rows;
  const off = bins.filter((bin) => gapOf(bin) >= 0.05 && isOff(bin[1], bin[0], bin[2]));
  const average = `On average it is ${(100 * gap).toFixed(1)} points off.`;
  if (!off.length) {
    const isKnown = gap < 0.05 && rows >= 100;
    return isKnown ? `Yes. No point is clearly 5 points or more from the line. ${average}` : `Too few rows have been scored to tell. ${average}`;
  }
  const worst = off.reduce((a, b) => (gapOf(b) > gapOf(a) ? b : a));
  const [said, right, count] = worst;
  const verdict = gap >= 0.1 ? "Not well" : gapOf(worst) >= 0.1 ? "Not everywhere" : "Roughly";
  return `${verdict}. At worst it is ${said > right ? "too sure" : "too modest"}: when ${percent(said)} sure, ` +
    `as in ${counted(count, "row")}, it is right ${percent(right)} of the time. ${average}`;
}

function calibrationCard({ calibration }) {
  const title = "Can its confidence be trusted?";
  const bins = calibration.filter(([, , rows]) => rows >= FEWEST_IN_BIN);
  if (!bins.length) return card(title, sentence("Too few rows have been scored to tell."));
  const least = Math.floor(10 * Math.min(0.9, ...bins.flatMap((bin) => bin.slice(0, 2)))) / 10;
  const x = bins.map(([claimed]) => claimed);
  const ends = [least - 1e-9, ...x, 1 + 1e-9];
  return card(
    title,
    sentence(calibrationWords(bins)),
    chart({
      about: "Calibration: how often the model was right, by how sure it was",
      x: ends,
      xAxis: { title: "Confidence", label: "How sure it was", tick: shortPercent, format: percent },
      lines: [
        { title: "How often it was right", colour: "model", values: [null, ...bins.map((bin) => bin[1]), null], dots: true },
        { title: "Perfect calibration", colour: "constant", values: ends, width: 1.25, dash: [6, 3] },
      ],
      format: percent,
      range: () => [least, 1],
    }),
  );
}

function errorsCard({ scores: timeline, errors, so_far: scores }) {
  const line = (name, title, width) => ({ title, width, colour: "model", values: seriesOf(timeline, name) });
  const lines = [line("q95", "95%", 0), line("q75", "75%", 0), line("q50", "Median", 2), line("q25", "25%", 0), line("q05", "5%", 0)];
  const about = "The spread of the errors over time";
  const plot = chart({ about, x: timeline.rows, lines, format: number, bands: [[0, 4], [1, 3]] });
  plot.classList.add("bands");
  return card(
    "How far off it is",
    sentence(
      errors && `Of the last full window's ${counted(errors.scored, "error")}, half lay between ${number(errors.q25)} and ` +
        `${number(errors.q75)}, and nine in ten between ${number(errors.q05)} and ${number(errors.q95)}. `,
      "Above zero, the model guessed too high.",
    ),
    plot,
    aside(
      "In each window of about 100 rows, the dark band holds half of the errors, and the light one nine in ten. ",
      "A point that covers several windows has the mean of their bands, which may hold fewer. ",
      `Root mean squared error: ${number(scores.rmse)}. R²: ${number(scores.r2)}.`,
    ),
  );
}

function coverageCard({ scores: timeline, so_far: { coverage, scored } }) {
  const fault = coverage < 0.9 ? "They are too narrow." : "They are wider than need be.";
  const isNear = Math.abs(coverage - 0.9) <= 0.03 && scored >= 100;
  const verdict = isNear ? "Yes." : isOff(coverage, 0.9, scored) ? fault : "Too few rows have been scored to tell.";
  return card(
    "Can its intervals be trusted?",
    sentence(`${verdict} Each prediction has an interval meant to hold the label 90% of the time, and ${percent(coverage)} did.`),
    chart({
      about: "The share of labels inside their intervals, over time",
      x: timeline.rows,
      lines: [
        { title: "Labels inside", colour: "model", values: seriesOf(timeline, "coverage") },
        { title: "The aim", colour: "constant", values: timeline.rows.map(() => 0.9), width: 1.25, dash: [6, 3] },
      ],
      format: percent,
      range: (least) => [Math.max(0, Math.min(0.7, least - 0.03)), 1],
    }),
  );
}
