// The list of streams.

const STREAMS_AT_FIRST = 10;

/** A stream with a rare class shows its recall, in a list of accuracies. */
const scoreOf = ({ measure }, score) => [measure === "recall" && score != null && el("span.soft", "finds "), TASKS[measure].format(score)];

function streamsCard(onFind, onEnter) {
  return card(
    "Streams",
    sentence("Each stream has a model of its own. Those that need attention come first. Choose one to see it below."),
    el("input", {
      id: "find", type: "search", placeholder: "Find a stream", "aria-label": "Find a stream",
      oninput: (event) => onFind(event.target.value), onkeydown: ({ key }) => { if (key === "Enter") onEnter(); },
    }),
    el("div", { id: "stream-list" }),
  );
}

function streamList({ matching, listed, missing, chosen }, onChoose, onMore) {
  const task = TASKS[matching.some((stream) => stream.measure === "mae") ? "mae" : "accuracy"];
  const link = ({ name }) => el("button.link", { "data-key": name, onclick: () => onChoose(name) }, named(name));
  const columns = [
    ["Stream", ".text", link],
    ["State", ".text", (stream) => el(`span.level-${stream.level}`, stream.reason), (stream) => `${stream.level} ${stream.reason}`],
    [task === TASKS.mae ? "Error lately" : "Lately", "", (stream) => scoreOf(stream, stream.recent), (stream) => stream.recent],
    ["All rows", ".wide", (stream) => scoreOf(stream, stream.score), (stream) => stream.score],
    ["Rows", ".wide", (stream) => whole(stream.rows)],
    ["Alarms", "", (stream) => whole(stream.alarm_count)],
  ];
  return [
    matching.length ? table(columns, matching, (stream) => stream.name === chosen, listed) : aside("No stream has such a name."),
    matching.length > listed && el("button.link", { "data-key": "", onclick: onMore }, `Show more of the ${whole(matching.length)}`),
    missing > 0 && aside(`${counted(missing, "stream")} in less need of attention are left out. They are in summary.json.`),
  ];
}
