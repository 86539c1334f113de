// What is known of a stream while its labels are outstanding.

function outstandingCard({ early, labels, measure }) {
  const isOfNumbers = measure === "mae" || !early?.series.some(([name]) => name === "estimated_accuracy" || name === "flagged_share");
  if (!early?.series.length) return labelsNote(labels) && card("Before the labels are in", labelsNote(labels));
  const isFlagging = early.series.some(([name]) => name === "flagged_share");
  const lines = [
    { title: isOfNumbers ? "Mean prediction" : isFlagging ? "Mean score" : "Mean confidence", colour: "model", values: seriesOf(early, "mean_score") },
    isFlagging && { title: "Share flagged", colour: "c1", values: seriesOf(early, "flagged_share") },
  ];
  const latest = (name) => seriesOf(early, name).findLast((value) => value != null);
  const { provisional_precision: precision, provisional_recall: recall } = labels;
  const [unit, [median, most]] = labels.delay_days?.length ? ["days", labels.delay_days] : ["rows", labels.delay_rows ?? []];
  return card(
    "Before the labels are in",
    sentence(
      "These need no labels, so they move as soon as the rows do. They do not show whether the model is right.",
      isFlagging && " The mean score is the share of positives that it expects.",
    ),
    chart({ about: "Scores before their labels, over time", x: early.rows, lines: present(lines), format: isOfNumbers ? number : percent, range: isOfNumbers ? undefined : fromZero, height: 200 }),
    el(
      "div.tiles",
      tile("Waiting", whole(labels.waiting), "rows with no label yet"),
      median != null && tile("Label delay", `${times(median)} ${unit}`, `the median. Nine in ten within ${times(most)}`),
      precision != null && tile("Provisional precision", percent(precision), "of flagged rows that wait. It rises as reports come"),
      recall != null && tile("Provisional recall", percent(recall), "of reported rows that wait"),
      !isOfNumbers && measure !== "recall" && early.series.some(([name]) => name === "estimated_accuracy") &&
        tile("Estimated accuracy", percent(latest("estimated_accuracy")), "by its own confidence, unchecked"),
    ),
    labelsNote(labels),
  );
}

function labelsNote({ expired, unmatched_labels: unmatched }) {
  return Boolean(expired || unmatched) &&
    el("p.soft.timing", `Rows that gave up waiting: ${whole(expired)}. Labels that found no row: ${whole(unmatched)}.`);
}
