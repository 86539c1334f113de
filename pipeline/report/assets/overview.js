// What is said of all the streams together: the verdict, the list of streams, and a comparison.

const STREAMS_AT_FIRST = 10;

function verdict(summary) {
  const measure = measureOf(summary);
  const task = TASKS[measure];
  if (summary[measure] == null) {
    return el("p.lead", summary.rows ? `${counted(summary.rows, "row")} came, but none has been scored.` : "No rows have come.");
  }
  const [score, constant, last] = [measure, ...task.baselines.map(([name]) => name)].map((name) => summary[name]);
  const beaten = [constant, last].filter((baseline) => task.sign * (score - baseline) > 0).length;
  const rows = `${counted(summary.scored, "row")}, each predicted before it saw the label`;
  return el(
    "p.lead",
    el("strong", ["The model does not beat the simple baselines. ", "The model beats only one of two simple baselines. ", "The model beats both simple baselines. "][beaten]),
    measure === "accuracy"
      ? `It was right on ${percent(score)} of ${rows}. Always naming the commonest class scores ${percent(constant)}, and repeating the last label learned ${percent(last)}.`
      : `It was off by ${number(score)} on average over ${rows}. Guessing the running mean is off by ${number(constant)}, and repeating the last label learned by ${number(last)}.`,
  );
}

function summaryTiles(summary, streams) {
  const measure = measureOf(summary);
  const { title, format, baselines, sign } = TASKS[measure];
  const best = sign * Math.max(...baselines.map(([name]) => sign * summary[name]));
  const { concept = 0, features = 0, model = 0, data = 0 } = summary.alarms;
  const needy = streams.filter((stream) => stream.level > 0).length;
  return [
    tile(title, format(summary[measure]), summary[measure] != null && `best baseline ${format(best)}`),
    tile("Rows", whole(summary.rows), `${whole(summary.scored ?? 0)} scored`),
    summary.streams > 1 && tile("Streams", whole(summary.streams), `${whole(needy)}${needy === streams.length && needy < summary.streams ? " or more" : ""} to look at`),
    tile("Alarms", whole(concept + features + model + data), `${whole(concept)} concept, ${whole(features)} feature${model ? `, ${whole(model)} model` : ""}${data ? `, ${whole(data)} data` : ""}`),
    tile("Dead letters", whole(summary.dead_letters), "unusable rows"),
  ];
}

function streamsCard(onFind) {
  return card(
    "Streams",
    sentence("Each stream has a model of its own. Those that need attention come first. Choose one to see it below."),
    el("input", { type: "search", placeholder: "Find a stream", "aria-label": "Find a stream", oninput: (event) => onFind(event.target.value) }),
    el("div", { id: "stream-list" }),
  );
}

function streamList({ shown, matching, missing, chosen }, onChoose, onMore) {
  const task = TASKS[shown.some((stream) => stream.measure === "mae") ? "mae" : "accuracy"];
  const link = ({ name }) => el("button.link", { "data-key": name, onclick: () => onChoose(name) }, named(name));
  const columns = [
    ["Stream", ".text", link],
    ["State", ".text", (stream) => el(`span.level-${stream.level}`, stream.reason)],
    ["Lately", "", (stream) => task.format(stream.recent)],
    [task.title, ".wide", (stream) => task.format(stream.score)],
    ["Rows", ".wide", (stream) => whole(stream.rows)],
    ["Alarms", "", (stream) => whole(stream.alarm_count)],
  ];
  return [
    shown.length ? table(columns, shown, (stream) => stream.name === chosen) : aside("No stream has such a name."),
    matching > shown.length && el("button.link", { "data-key": "", onclick: onMore }, `Show more of the ${whole(matching)}`),
    missing > 0 && aside(`${counted(missing, "stream")} in less need of attention are left out. They are in summary.json.`),
  ];
}

const COMPARED = [
  ["balanced_accuracy", "Balanced accuracy", finePercent], ["log_loss", "Log loss", number],
  ["calibration_error", "Calibration error", number], ["pr_auc", "PR-AUC", number],
  ["rmse", "RMSE", number], ["r2", "R²", number], ["coverage", "Coverage", percent],
];

function comparisonOverview(summaries) {
  const fullest = summaries.reduce((a, b) => (b.scored > a.scored ? b : a));
  const measure = measureOf(fullest);
  const task = TASKS[measure];
  const failed = (summary) => Object.keys(summary.failed_streams ?? {}).length > 0;
  const [best, next] = summaries
    .filter((summary) => summary[measure] != null && !failed(summary))
    .sort((a, b) => task.sign * (b[measure] - a[measure]));
  const baselines = task.baselines.map(([name, title]) => ({ baseline: title, [measure]: fullest[name] }));
  const figure = (name, format) => (summary) => summary[name] != null && format(summary[name]);
  const columns = [
    ["Learner", ".text", (s) => (s.model ? [named(s.model), failed(s) && el("span.level-3", " failed")] : el("span.soft", `${s.baseline} (baseline)`))],
    [task.title, "", figure(measure, task.fine)],
    ...COMPARED.filter(([name]) => fullest[name] != null).map(([name, title, format]) => [title, ".wide", figure(name, format)]),
    ["Alarms", "", figure("alarms", (kinds) => whole(sum(Object.values(kinds))))],
    ["Seconds", "", figure("seconds", (seconds) => seconds.toFixed(1))],
  ];
  const lead = best && [
    named(best.model), next?.[measure] === best[measure] ? " tied for best" : " did best",
    `, with an ${task.title.toLowerCase()} of ${task.fine(best[measure])}`,
    next && [" against ", task.fine(next[measure]), " for ", named(next.model)],
    `. All ${summaries.length} learners were given the same ${counted(fullest.rows, "row")}, and predicted each before they saw its label.`,
  ];
  return [
    el("p.lead", lead ?? "No learner ended with a score."),
    card("The learners", table(columns, [...summaries, ...baselines], (summary) => summary === best)),
  ];
}

function comparisonCard(runs, name) {
  const having = runs
    .map((run, n) => ({ title: run.summary.model, colour: `c${n % 6}`, view: run.streams.find((stream) => stream.name === name) }))
    .filter(({ view }) => view?.score != null);
  if (!having.length) return null;
  const { view } = having[0];
  const task = TASKS[view.measure];
  const lines = having.map((line) => ({ ...line, width: 1.5, values: seriesOf(line.view.scores, view.measure) }));
  return card(
    "Side by side",
    sentence(task.title, runs[0].streams.length > 1 && [" on ", named(name)], ` over time. ${task.hint} Choose a name under the chart to hide its line.`),
    scoreChart(view, lines, []),
  );
}
