// What the alarms said: in one stream, and in several at once.

const LISTED_ALARMS = 5;
const NAMED_IN_MESSAGE = 3;
const ALARM_KINDS = new Map([
  ["concept", { style: "concept", title: "Concept drift", means: "the rule from inputs to label changed" }],
  ["features", { style: "features", title: "Feature drift", means: "the inputs changed" }],
  ["data", { style: "failure", title: "Trouble with the data", means: "a column cannot be trusted, or that records were lost or do not fit the settings" }],
  ["silent", { style: "failure", title: "Silence", means: "a series stopped sending values while the others went on" }],
  ["stuck", { style: "failure", title: "A stuck series", means: "its value has stayed the same for unusually long" }],
]);
// A surge and a fleet's shift have the kind "concept", and only their messages tell them apart.
const CONCEPT_TITLES = [["Positives have surged", "A surge of positives"], ["The fleet has shifted", "A shift of the fleet"]];
const alarmKind = ({ kind }) => ALARM_KINDS.get(kind) ?? { style: "failure", title: "The model failed" };
const alarmTitle = (alarm) => CONCEPT_TITLES.find(([start]) => alarm.message?.startsWith(start))?.[1] ?? alarmKind(alarm).title;

function numberedAlarms(view) {
  const first = view.alarm_count - view.alarms.length + 1;
  return view.alarms.map((alarm, place) => ({ ...alarm, number: first + place }));
}

const someNames = (names, count) =>
  [names.map((name, n) => [n > 0 && ", ", named(name)]), count > names.length && ` and ${whole(count - names.length)} more`];

function alarmList(view, alarms) {
  if (!alarms.length) return view.score != null && aside("No alarm was raised.");
  const items = alarms.map((alarm) => el(
    `li.${alarmKind(alarm).style}`,
    el("span.badge", alarm.number),
    el(
      "span",
      el("strong", alarmTitle(alarm)), ` at row ${whole(alarm.row)}. `, alarm.message,
      alarm.series_count > NAMED_IN_MESSAGE && el("span.soft", " Series: ", someNames(alarm.series, alarm.series_count), "."),
    ),
  ));
  if (items.length > LISTED_ALARMS) items.reverse();
  const meanings = [...ALARM_KINDS.values()]
    .filter(({ title }) => alarms.some((alarm) => alarmTitle(alarm) === title))
    .map(({ title, means }) => `${title} means that ${means}. `);
  const earlier = items.splice(LISTED_ALARMS);
  return [
    el("h3", counted(view.alarm_count, "alarm"), alarms.length < view.alarm_count && `, the latest ${alarms.length} shown`),
    meanings.length > 0 && aside(meanings, view.level < 3 && !view.stalled && "The model goes on learning by itself."),
    el("ol.alarms", items),
    earlier.length > 0 && el("details", el("summary", `${earlier.length} earlier`), el("ol.alarms", earlier)),
  ];
}

function togetherCard({ overall: { together } }) {
  return together.length > 0 && card(
    "Alarms that came together",
    sentence("Several streams raised these at about the same row, so they may have one cause."),
    el("ol.alarms", together.map((group) => el(`li.${alarmKind(group).style}`, el(
      "span",
      el("strong", alarmTitle(group)), ` in ${counted(group.count, "stream")}, `,
      group.last > group.first ? `between rows ${whole(group.first)} and ${whole(group.last)}: ` : `at row ${whole(group.first)}: `,
      someNames(group.names, group.count), ".",
    )))),
  );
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
