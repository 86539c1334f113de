// What a stream's model gets wrong, and whether it knows how sure to be.

const FEWEST_IN_BIN = 10;

function confusionCard({ confusion, so_far: scores }) {
  const { classes, rows, cells, class_count: count, mistakes, exact } = confusion;
  const others = cells.map((line, n) => rows[n] - sum(line));
  const hasOthers = others.some((lost) => lost > 0);
  const few = classes.length <= 4;
  const heading = (name, scope) => el(
    "th",
    { title: name, scope },
    few && el("span.soft", scope === "row" ? "was " : "said "),
    el("bdi", shorten(name, 36)),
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
      order.map((n) => heading(classes[n], "col")),
      hasOthers && el("th", el("em", "other")),
    )),
    el("tbody", order.map((n) => el(
      "tr",
      heading(classes[n], "row"),
      order.map((m) => cell(cells[n][m], rows[n], n === m)),
      hasOthers && cell(others[n], rows[n], false),
    ))),
  );
  const mistake = ([label, said, times]) =>
    [named(label), " taken for ", named(said), `, ${exact ? "" : "at least "}${counted(times, "time")}`];
  return card(
    "What it gets wrong",
    sentence(mistakes.length ? ["The commonest mistake is ", mistake(mistakes[0]), "."] : "It made no mistake."),
    el("div.scroll", matrix),
    aside(
      "Each line is a true class, split by what the model said, in percent. Green is right.",
      count > classes.length && ` These are the ${classes.length} commonest of ${whole(count)} classes.`,
      !exact && " Rare mistakes are counted under “other”.",
    ),
    count > 2 && mistakes.length > 1 &&
      aside("Next: ", mistakes.slice(1).map((next, n) => [n > 0 && "; ", mistake(next)]), "."),
    scores.recall != null && aside(
      "At the threshold, it finds ", percent(scores.recall), " of the rows of ", named(scores.positive ?? ""),
      scores.precision != null && `, and ${percent(scores.precision)} of those that it flags are right`, ".",
    ),
  );
}

function calibrationCard({ calibration, so_far: scores }) {
  const title = "Can its confidence be trusted?";
  const bins = calibration.filter(([, , rows]) => rows >= FEWEST_IN_BIN);
  if (!bins.length) return card(title, sentence("Too few rows have been scored to tell."));
  const [said, right] = bins.reduce((a, b) => (b[2] > a[2] ? b : a));
  const gap = scores.calibration_error;
  const lean = sum(calibration.map(([claimed, was, rows]) => (claimed - was) * rows)) / scores.scored;
  const fault = Math.abs(lean) < gap / 2 ? "uneven" : lean > 0 ? "too sure" : "too modest";
  const least = Math.floor(10 * Math.min(0.9, ...bins.flatMap((bin) => bin.slice(0, 2)))) / 10;
  const x = bins.map(([claimed]) => claimed);
  const ends = [least - 1e-9, ...x, 1 + 1e-9];
  return card(
    title,
    sentence(
      gap < 0.05 ? "Yes. " : `${gap < 0.1 ? "Roughly" : "Not well"}: it is ${fault}. `,
      `When it is ${percent(said)} sure, as it most often is, it is right ${percent(right)} of the time. `,
      `On average it is ${(100 * gap).toFixed(1)} points off.`,
    ),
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

function errorsCard({ scores: timeline, so_far: scores }) {
  const line = (name, title, width) => ({ title, width, colour: "model", values: seriesOf(timeline, name) });
  const lines = [line("q95", "95%", 0), line("q75", "75%", 0), line("q50", "Median", 2), line("q25", "25%", 0), line("q05", "5%", 0)];
  const [top, upper, , lower, bottom] = lines.map(({ values }) => number(mean(values)));
  const about = "The spread of the errors over time";
  const plot = chart({ about, x: timeline.rows, lines, format: number, bands: [[0, 4], [1, 3]] });
  plot.classList.add("bands");
  return card(
    "How far off it is",
    sentence(
      `In a typical window, half of the errors lie between ${lower} and ${upper}, `,
      `and nine in ten between ${bottom} and ${top}. Above zero, the model guessed too high.`,
    ),
    plot,
    aside(
      "The dark band holds half of the errors, and the light one nine in ten. ",
      `Root mean squared error: ${number(scores.rmse)}. R²: ${number(scores.r2)}.`,
    ),
  );
}

function coverageCard({ scores: timeline, so_far: { coverage } }) {
  const verdict = coverage < 0.87 ? "They are too narrow." : coverage > 0.93 ? "They are wider than need be." : "Yes.";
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
