// The learner's own figures: the committee's shares as strips, and any others as lines.

const SHARE = "share_";
const MEMBERS_EXPLAINED = " Steady nets suit rules that last, quick nets follow change, " +
  "context nets also see the rows just before, and neighbours recall similar rows.";

function learnerCards(view) {
  const { rows, series } = view.gauges;
  const isShare = ([name]) => name.startsWith(SHARE);
  const known = series.filter(([, values]) => values.some((value) => value != null));
  const others = known.filter((gauge) => !isShare(gauge));
  return [
    known.some(isShare) && membersCard(rows, known.filter(isShare), view.alarms),
    others.length > 0 && card(
      "Inside the learner",
      sentence("The figures that this learner reports about itself."),
      el("div.pair", others.map(([title, values]) => el(
        "div",
        el("h3", title),
        chart({ about: `${title} over time`, x: rows, lines: [{ title, values, colour: "model" }], format: number, height: 170 }),
      ))),
    ),
  ];
}

function membersCard(rows, shares, alarms) {
  const members = shares
    .map(([name, values]) => ({ name: name.slice(SHARE.length).replaceAll("_", " "), values, share: mean(values) }))
    .sort((a, b) => b.share - a.share);
  const start = Math.max(0, rows.length > 1 ? 2 * rows[0] - rows[1] + 1 : 0);
  const place = (row) => `${(100 * (row - start)) / Math.max(rows.at(-1) - start, 1)}%`;
  const most = Math.max(...members.flatMap(({ values }) => values));
  const marks = alarms.length > 20 ? [] : alarms.filter(({ row }) => row >= start && row <= rows.at(-1));
  const strip = ({ values }) => {
    const stops = values.map((share, n) => `${tint("model", (share ?? 0) / most)} ${place(rows[n - 1] ?? start)} ${place(rows[n])}`);
    return el(
      "div.strip",
      { style: { background: `linear-gradient(to right, ${stops})` } },
      marks.map((alarm) => el(`span.${alarmKind(alarm).style}`, { style: { left: place(alarm.row) } })),
    );
  };
  return card(
    "Which members carried it",
    sentence(
      "The model is a committee of small models, and those that did best lately get the most say. ",
      leaders(members, rows, start),
    ),
    el(
      "div.bars.members",
      members.map((member) => [el("bdi", member.name), strip(member), el("span.soft", percent(member.share))]),
      el("span"),
      el("div.ends.soft", el("span", `row ${whole(start)}`), el("span", whole(rows.at(-1)))),
    ),
    aside(
      `Stronger colour is more say, up to ${percent(most)}. On the right is each member's average.`,
      marks.length > 0 && " Upright lines are alarms.",
      members.some(({ name }) => name === "steady net") && MEMBERS_EXPLAINED,
    ),
  );
}

/** Who led each quarter, with the quarters of one leader told as one. */
function leaders(members, rows, start) {
  const size = Math.ceil(rows.length / 4);
  const turns = [];
  for (let from = 0; from < rows.length; from += size) {
    const say = ({ values }) => mean(values.slice(from, from + size)) ?? 0;
    const leader = members.reduce((a, b) => (say(b) > say(a) ? b : a));
    if (say(leader) && leader !== turns.at(-1)?.leader) turns.push({ leader, row: rows[from - 1] + 1 || start });
  }
  if (turns.length === 1) return ["Throughout, ", named(turns[0].leader.name), " led."];
  return turns.map(({ leader, row }, n) => [
    n ? [", then ", named(leader.name), ` from about row ${whole(row)}`] : ["First ", named(leader.name), " led"],
    n === turns.length - 1 && ".",
  ]);
}
