// How well a stream's model did over time.

const TASKS = {
  accuracy: {
    title: "Accuracy", format: percent, fine: finePercent, range: shareRange, hint: "Higher is better.",
    baselines: [["majority_accuracy", "Commonest class", "constant"], ["last_label_accuracy", "Last label", "last"]],
  },
  mae: {
    title: "Average error", format: number, fine: number, range: fromZero, hint: "Lower is better.",
    baselines: [["mean_mae", "Running mean", "constant"], ["last_label_mae", "Last label", "last"], ["seasonal_mae", "A season before", "c2"]],
  },
  recall: {
    title: "Positives found", format: percent, range: shareRange, baselines: [],
    hint: "That is the share that it flagged, or recall. Higher is better.",
  },
  pr_auc: { title: "PR-AUC", format: number, fine: number },
};

function scoresOf({ scores }, measure) {
  if (measure !== "recall") return seriesOf(scores, measure);
  const found = seriesOf(scores, "found");
  return seriesOf(scores, "positives").map((share, n) => (share ? found[n] / share : null));
}

/** The model's own lines, over the stream's baselines and alarms. */
function scoreChart(view, lines, alarms) {
  const task = TASKS[view.measure];
  const baselines = task.baselines.filter(([name]) => view.so_far[name] != null).map(([name, title, colour]) => (
    { title, colour, values: seriesOf(view.scores, name), width: 1.25, dash: colour === "last" ? [2, 3] : [6, 3] }
  ));
  return chart({
    about: `${lines.map(({ title }) => title).join(", ")}: ${task.title.toLowerCase()} over time`,
    x: view.scores.rows, lines: [...lines, ...baselines], format: task.format, range: task.range, alarms, height: 290,
  });
}

function scoresCard(view) {
  const task = TASKS[view.measure];
  const alarms = numberedAlarms(view);
  const state = view.level > 0 && el(`p.state.level-${view.level}`, view.reason, ". ", view.stalled);
  if (view.score == null) return card("No score yet", state, sentence(NOTHING_SCORED), alarmList(view, alarms));
  const { rows } = view.scores;
  const [count, noun] = view.measure === "recall" ? [view.so_far.positives, "positive"] : [view.so_far.scored, "scored row"];
  return card(
    `${task.title} over time`,
    state,
    sentence(
      `${task.format(view.score)} over all ${counted(count, noun)}`,
      view.recent != null && view.recent_rows < count && `, and ${task.format(view.recent)} over the latest ${whole(view.recent_rows)}`,
      `. ${task.hint}`,
      task.baselines.length > 0 && " The broken lines need no model: they are the scores to beat.",
    ),
    scoreChart(view, [{ title: "Model", colour: "model", values: scoresOf(view, view.measure) }], alarms),
    view.early && aside("A row's score is drawn where its label came."),
    rows.length > 2 && !view.early && aside(`Each point covers about ${counted(rows[1] - rows[0], "row")}.`),
    alarmList(view, alarms),
  );
}

const NOTHING_SCORED = "A model first trains once it has a window of labels, " +
  "100 by default, and its score starts with the labelled rows after that.";
