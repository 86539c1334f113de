// How well a stream's model did over time, and what its alarms said.

const TASKS = {
  accuracy: {
    title: "Accuracy", format: percent, fine: finePercent, range: shareRange, sign: 1, hint: "Higher is better.",
    baselines: [["majority_accuracy", "Commonest class", "constant"], ["last_label_accuracy", "Last label", "last"]],
  },
  mae: {
    title: "Average error", format: number, fine: number, range: fromZero, sign: -1, hint: "Lower is better.",
    baselines: [["mean_mae", "Running mean", "constant"], ["last_label_mae", "Last label", "last"]],
  },
};
const LISTED_ALARMS = 5;

const measureOf = (scores) => (scores.mae != null || scores.task === "regression" ? "mae" : "accuracy");

function numberedAlarms(view) {
  const first = view.alarm_count - view.alarms.length + 1;
  return view.alarms.map((alarm, place) => ({ ...alarm, number: first + place }));
}

/** The model's own lines, over the stream's baselines and alarms. */
function scoreChart(view, lines, alarms) {
  const task = TASKS[view.measure];
  const baselines = task.baselines.map(([name, title, colour]) => (
    { title, colour, values: seriesOf(view.scores, name), width: 1.25, dash: colour === "last" ? [2, 3] : [6, 3] }
  ));
  return chart({
    about: `${task.title} over time, against two baselines`,
    x: view.scores.rows, lines: [...lines, ...baselines], format: task.format, range: task.range, alarms, height: 290,
  });
}

function scoresCard(view) {
  const task = TASKS[view.measure];
  const alarms = numberedAlarms(view);
  if (view.score == null) {
    return card("No score yet", sentence(NOTHING_SCORED), labelsNote(view), alarmList(view, alarms));
  }
  const values = seriesOf(view.scores, view.measure);
  const { rows } = view.scores;
  return card(
    `${task.title} over time`,
    sentence(
      `${task.format(view.score)} over all rows`,
      view.recent != null && view.rows > 1000 && `, and ${task.format(view.recent)} over the latest 1,000`,
      `. ${task.hint} The broken lines need no model: they are the scores to beat.`,
    ),
    scoreChart(view, [{ title: "Model", colour: "model", values }], alarms),
    rows.length > 2 && aside(`Each point covers about ${counted(rows[1] - rows[0], "row")}.`),
    labelsNote(view),
    alarmList(view, alarms),
  );
}

const NOTHING_SCORED = "A model first trains once it has a window of labels, " +
  "100 by default, and its score starts with the labelled rows after that.";

function labelsNote({ labels: { waiting, expired, unmatched_labels: unmatched } }) {
  return Boolean(waiting || expired || unmatched) && aside(
    `Rows that wait for a label: ${whole(waiting)}. Rows that gave up waiting: ${whole(expired)}. ` +
    `Labels that found no row: ${whole(unmatched)}.`,
  );
}

function alarmList(view, alarms) {
  if (!alarms.length) return view.score != null && aside("No alarm was raised.");
  const items = alarms.map((alarm) => el(
    `li.${alarmKind(alarm).style}`,
    el("span.badge", alarm.number),
    el("span", el("strong", alarmKind(alarm).title), ` at row ${whole(alarm.row)}. `, alarm.message),
  ));
  if (items.length > LISTED_ALARMS) items.reverse();
  const meanings = [...ALARM_KINDS]
    .filter(([kind]) => alarms.some((alarm) => alarm.kind === kind))
    .map(([, { title, means }]) => `${title} means that ${means}. `);
  const earlier = items.splice(LISTED_ALARMS);
  return [
    el("h3", counted(view.alarm_count, "alarm"), alarms.length < view.alarm_count && `, the latest ${alarms.length} shown`),
    meanings.length > 0 && aside(meanings, "The model goes on learning by itself."),
    el("ol.alarms", items),
    earlier.length > 0 && el("details", el("summary", `${earlier.length} earlier`), el("ol.alarms", earlier)),
  ];
}

function columnsCard({ columns, column_count: count, alarm_count: alarms }) {
  const title = "Which columns moved";
  if (!count) {
    return card(title, sentence(alarms ? "No alarm singled out a column." : "None moved enough for an alarm."));
  }
  const most = columns[0].moved + columns[0].effect;
  const part = (style, times) => el(`span.${style}`, { style: { width: `${(100 * times) / most}%` } });
  return card(
    title,
    sentence(
      `Alarms named ${counted(count, "column")}`,
      count > columns.length ? `. These ${columns.length} were named most.` : ".",
    ),
    el("div.bars", columns.map((column) => [
      named(column.name),
      el("div.bar", part("features", column.moved), part("concept", column.effect)),
      el("span.soft", `${column.moved + column.effect}×, last at row ${whole(column.row)}`),
    ])),
    aside(
      el("span.key.features", "Its values moved. "),
      el("span.key.concept", "Its effect on the label changed."),
    ),
  );
}
