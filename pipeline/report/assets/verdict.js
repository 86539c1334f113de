// The top of the page: what was predicted, and how well. Python has judged, and this words it.

function verdict(summary) {
  const { overall } = summary;
  const judged = overall.verdict;
  const scores = judged
    ? (judged.measure === "pr_auc" ? rareClassWords : scoreWords)(overall, judged)
    : [null, summary.rows ? `${counted(summary.rows, "row")} came, but none has been scored.` : "No rows have come."];
  const doubt = doubtWords(summary);
  const [headline, details] = doubt ? [doubt[0], [doubt[1], scores[1]]] : scores;
  return [
    el("p.lead", headline && el("strong", headline, " "), details),
    overall.waiting > 0 && el("p.soft.timing", `${counted(overall.waiting, "row")} still wait for a label, and are in no score.`),
    aboutRun(summary),
  ];
}

/** What makes the scores beside the point: a headline, and what follows it. */
function doubtWords(summary) {
  const { halted, halted_count: count, majority_accuracy: majority } = summary.overall;
  if (halted) {
    const [name, row, rows] = halted;
    const where = `at row ${whole(row)} of ${whole(rows)}`;
    return summary.streams > 1
      ? [`The learner failed in ${whole(count)} of ${counted(summary.streams, "stream")}.`, ["In ", named(name), ` it stopped ${where}. The scores leave out the rows that got no prediction. `]]
      : [`The learner failed ${where}.`, "It has predicted nothing since, so any score is of the rows before. "];
  }
  if (describedColumns(summary).some(({ trouble }) => trouble === "leak")) {
    return ["A column gives the label away, so the scores may be too good.", ""];
  }
  return majority === 1 && ["Every label so far is of one class, so the scores say nothing.", ""];
}

function scoreWords(scores, { measure, score, baseline, reference, outcome }) {
  const headline = {
    better: "The model beats every simple baseline.",
    ahead: `The model is not clearly better than ${baseline}: chance could explain its lead.`,
    behind: `The model does not beat ${baseline}.`,
    worse: `The model does worse than ${baseline}.`,
  }[outcome];
  const rows = `${counted(scores.scored, "row")}, each predicted before it saw the label`;
  return [headline, measure === "accuracy"
    ? `It was right on ${percent(score)} of ${rows}. The best baseline, ${baseline}, was right on ${percent(reference)}.`
    : `It was off by ${number(score)} on average over ${rows}. The best baseline, ${baseline}, was off by ${number(reference)}.`];
}

function rareClassWords({ positive, positives, found, false: wrong, scored }, { score, baseline, reference, outcome }) {
  const ranking = {
    better: baseline === "chance" ? `is ${times(score / reference)} times as good as chance` : `beats ${baseline}`,
    ahead: `is not clearly better than ${baseline}`,
    behind: `is no better than ${baseline}`,
    worse: `is worse than ${baseline}`,
  }[outcome];
  const headline = [`It finds ${whole(found)} of the ${counted(positives, "row")} of class `, named(positive), `, and its ranking ${ranking}.`];
  return [headline, [
    found > 0 && `${percent(found / (found + wrong))} of its flags were right. `,
    `Its PR-AUC is ${number(score)}, against ${number(reference)} for ${baseline}. `,
    outcome === "better" && found < positives / 5 && "A lower threshold would find more: try one below. ",
    `The class is ${percent(positives / scored)} of ${counted(scored, "row")}, so accuracy says little.`,
  ]];
}

const times = formatter({ maximumSignificantDigits: 2 });

/** A dashboard is not told its pipeline's settings. */
function aboutRun({ read = {}, settings, task, made, label_timing: atOnce }) {
  if (!settings) return null;
  const delay = /^\d+$/.test(read.label_delay) ? counted(Number(read.label_delay), "row") : read.label_delay;
  return el(
    "p.soft.timing",
    `It predicts the ${task === "regression" ? "number" : "class"} in `, read.label ? named(read.label) : "the labels",
    settings.horizon > 0 && ` ${counted(settings.horizon, "step")} ahead`,
    read.series && [", for each ", named(read.series)],
    read.stream_by && [", with a model for each ", named(read.stream_by)],
    ". ",
    delay ? `Each label was held back by ${delay}. ` : !atOnce && !settings.horizon && "The labels came apart from their rows. ",
    `This report was made on ${new Date(1000 * made).toISOString().slice(0, 16).replace("T", " at ")} UTC.`,
  );
}

function summaryTiles({ overall, ...summary }, streams) {
  const { measure = summary.task === "regression" ? "mae" : "accuracy", score, reference } = overall.verdict ?? {};
  const { title, format } = TASKS[measure];
  const raised = Object.entries(summary.alarms).filter(([, count]) => count > 0);
  const needy = streams.filter((stream) => stream.level > 0).length;
  return [
    measure === "pr_auc" && tile("Found", percent(overall.found / overall.positives), `${whole(overall.found)} of ${whole(overall.positives)}`),
    tile(title, format(score), score != null && `best baseline ${format(reference)}`),
    tile("Rows", whole(summary.rows), `${whole(overall.scored ?? 0)} scored`),
    summary.streams > 1 && tile("Streams", whole(summary.streams), `${whole(needy)}${needy === streams.length && needy < summary.streams ? " or more" : ""} to look at`),
    tile("Alarms", whole(sum(raised.map(([, count]) => count))), raised.map(([kind, count]) => `${whole(count)} ${kind}`).join(", ") || "none raised"),
    tile("Dead letters", whole(summary.dead_letters), "unusable rows"),
  ];
}
