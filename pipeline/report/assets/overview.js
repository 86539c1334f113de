// The list of streams.

const STREAMS_AT_FIRST = 10;

/** A stream with a rare class shows its recall, in a list of accuracies. */
const scoreOf = ({ measure }, score) => [measure === "recall" && score != null && el("span.soft", "finds "), TASKS[measure].format(score)];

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
    [task === TASKS.mae ? "Error lately" : "Lately", "", (stream) => scoreOf(stream, stream.recent)],
    ["All rows", ".wide", (stream) => scoreOf(stream, stream.score)],
    ["Rows", ".wide", (stream) => whole(stream.rows)],
    ["Alarms", "", (stream) => whole(stream.alarm_count)],
  ];
  return [
    shown.length ? table(columns, shown, (stream) => stream.name === chosen) : aside("No stream has such a name."),
    matching > shown.length && el("button.link", { "data-key": "", onclick: onMore }, `Show more of the ${whole(matching)}`),
    missing > 0 && aside(`${counted(missing, "stream")} in less need of attention are left out. They are in summary.json.`),
  ];
}
