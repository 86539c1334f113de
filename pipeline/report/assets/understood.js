// What was understood of each column, and what in the data makes the scores doubtful.

const COLUMNS_AT_FIRST = 12;
const MOST_NOTICES = 3;
const TROUBLES = { leak: 2, vanished: 2, unreadable: 2, respelt: 1, decides: 1, unused: 0 };

/** The summary's columns, with those in most trouble first. */
function describedColumns(summary) {
  const level = ({ trouble }) => TROUBLES[trouble] ?? -1;
  return Object.entries(summary.columns ?? {})
    .map(([name, column]) => ({ name, ...column, level: level(column) }))
    .sort((a, b) => b.level - a.level || (b.trouble === "leak") - (a.trouble === "leak"));
}

function remarkOf(column, summary) {
  const where = summary.streams > 1 && [
    ` (in ${whole(column.troubled_streams)} of ${counted(summary.streams, "stream")}, such as `, named(column.first_troubled_stream), ")",
  ];
  return [column.remark, where];
}

function columnNotices(summary) {
  return describedColumns(summary)
    .filter(({ level }) => level === 2)
    .slice(0, MOST_NOTICES)
    .map((column) => el("p.notice", "The column ", named(column.name), " ", remarkOf(column, summary), ". ", column.advice));
}

function importanceCard({ importance = {} }) {
  const sizes = Object.entries(importance).sort((a, b) => b[1] - a[1]);
  const total = sum(sizes.map(([, size]) => size));
  return total > 0 && card(
    "Which columns matter",
    sentence(
      "How far each column moves a prediction on average, as a share of all these. That is what the model relies on, and need not be a cause.",
      sizes.length > COLUMNS_AT_FIRST && ` These are the first ${COLUMNS_AT_FIRST} of ${whole(sizes.length)}.`,
    ),
    el("div.bars", sizes.slice(0, COLUMNS_AT_FIRST).map(([name, size]) => [
      named(name),
      el("div.bar", el("span.importance", { style: { width: `${(100 * size) / sizes[0][1]}%` } })),
      el("span.soft", percent(size / total)),
    ])),
  );
}

function understoodCard(summary) {
  const columns = describedColumns(summary);
  const list = (items) => table([
    ["Column", ".text", ({ name }) => named(name)],
    ["Kind", ".text.wide", ({ kind, read_as: how }) => [kind, how && el("span.soft", ` (${how})`)]],
    ["Use", ".text", ({ use }) => use],
    ["Remark", ".text", (column) => column.remark && el(`span.level-${column.level}`, remarkOf(column, summary))],
  ], items);
  const respelt = Object.entries(summary.respelt_labels ?? {});
  const rest = columns.slice(COLUMNS_AT_FIRST);
  return columns.length > 0 && card(
    "What was understood",
    sentence("How each column was read, and what the model is given of it."),
    list(columns.slice(0, COLUMNS_AT_FIRST)),
    rest.length > 0 && el("details", el("summary", `${whole(rest.length)} more`), list(rest)),
    respelt.length > 0 && sentence(
      "Labels read as another spelling: ",
      respelt.slice(0, COLUMNS_AT_FIRST).map(([label, name], n) => [n > 0 && ", ", named(JSON.stringify(label)), " as ", named(name)]),
      respelt.length > COLUMNS_AT_FIRST ? ", and more in summary.json." : ".",
    ),
  );
}
