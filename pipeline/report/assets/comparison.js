// Several learners on the same rows.

const COMPARED = [
  ["accuracy", "Accuracy", finePercent], ["balanced_accuracy", "Balanced accuracy", finePercent],
  ["log_loss", "Log loss", number], ["calibration_error", "Calibration error", number], ["pr_auc", "PR-AUC", number],
  ["rmse", "RMSE", number], ["r2", "R²", number], ["coverage", "Coverage", percent],
];

function comparisonOverview(runs) {
  const [best, words] = runs[0].winner;
  const summaries = runs.map((run) => run.summary);
  const fullest = summaries.reduce((a, b) => (b.scored > a.scored ? b : a));
  const judged = fullest.overall.verdict;
  const measure = judged?.measure ?? "accuracy";
  const task = TASKS[measure];
  const baselines = measure === "pr_auc"
    ? [{ baseline: judged.baseline, pr_auc: judged.reference }]
    : task.baselines.map(([name, title]) => ({ baseline: title, [measure]: fullest[name] }));
  const figure = (name, format) => (summary) => summary[name] != null && format(summary[name]);
  const others = COMPARED.filter(([name]) => name !== measure && fullest[name] != null);
  const columns = [
    ["Learner", ".text", (s) => (s.model ? [named(s.model), s.overall.halted && el("span.level-3", " failed")] : el("span.soft", `${s.baseline} (baseline)`))],
    [task.title, "", figure(measure, task.fine)],
    ...others.map(([name, title, format]) => [title, ".wide", figure(name, format)]),
    ["Alarms", "", figure("alarms", (kinds) => whole(sum(Object.values(kinds))))],
    ["Seconds", "", figure("seconds", (seconds) => seconds.toFixed(1))],
  ];
  const rows = [...summaries, ...baselines.filter((baseline) => baseline[measure] != null)];
  return [
    el("p.lead", words, ` All ${summaries.length} learners were given the same ${counted(fullest.rows, "row")}, and predicted each before they saw its label.`),
    aboutRun(fullest),
    card("The learners", table(columns, rows, ({ model }) => best != null && model === best)),
  ];
}

function comparisonCard(runs, name) {
  const having = runs
    .map((run, n) => ({ title: run.summary.model, colour: `c${n % 6}`, view: run.streams.find((stream) => stream.name === name) }))
    .filter(({ view }) => view?.score != null);
  if (!having.length) return null;
  const { view } = having[0];
  const task = TASKS[view.measure];
  const lines = having.map((line) => ({ ...line, width: 1.5, values: scoresOf(line.view, view.measure) }));
  return card(
    "Side by side",
    sentence(task.title, runs[0].streams.length > 1 && [" on ", named(name)], ` over time. ${task.hint} Choose a name under the chart to hide its line.`),
    scoreChart(view, lines, []),
  );
}
