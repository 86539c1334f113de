// Puts the page together: from the runs inside it, or else from the dashboard's server.

const REFRESH_MS = 2000;
const LONGEST_HOLD_MS = 15_000;
const runs = JSON.parse(document.getElementById("data").textContent);
const learners = runs?.map((run) => run.summary.model) ?? [];
let live = null;
let unreachable = false;
let asked = 0;
let refreshed = 0;

function choose(change) {
  Object.assign(chosen, change);
  const isOtherRows = "stream" in change || "latest" in change;
  if (isOtherRows) zooms.clear();
  return !runs && (isOtherRows || change.paused === false) ? refresh() : draw();
}

/** A choice that the address keeps. */
function go(change) {
  writeAddress(learners, false); // Back must return to this stream, though another may come first by then.
  Object.assign(chosen, change);
  writeAddress(learners, !("find" in change));
  return choose(change);
}

function draw() {
  const { summary, streams } = runs?.[chosen.run] ?? live ?? {};
  const view = runs ? streams.find(({ name }) => name === chosen.stream) ?? streams[0] : live?.view;
  // The stream in view stays, once the order of need is known, though another may overtake it.
  if (view && !live?.loading) chosen.stream ??= view.name;
  const doubts = runs ? [] : present([unreachable && "The dashboard has stopped answering. Trying again.", live && staleness(live)]);
  const notices = [
    doubts,
    live && liveNotices(live),
    runs && summary.dead_letters > 0 && `${counted(summary.dead_letters, "row")} could not be used. The first: ${summary.first_dead_letter}`,
    view && !live?.loading && view.name !== chosen.stream && `There is no stream “${shorten(chosen.stream, 160)}” here, so another is shown.`,
  ];
  fill("notice", notices, () => present(notices).map((text) => el("p.notice", text)));
  if (!runs) drawStatus(live, doubts.length > 0, chosen.paused, () => choose({ paused: !chosen.paused }));
  if (summary) drawFigures(summary, doubts.length ? streams.map(outOfDate) : streams, view);
}

function drawFigures(summary, streams, view) {
  if (view) useEventTimes(view.scores);
  drawOverview(summary, streams);
  drawStreams(summary, streams, view);
  if (runs?.length > 1) fill("comparison", chosen.stream, () => comparisonCard(runs, chosen.stream));
  fill("choices", [chosen, view?.name, streams.length > 1], () => view && choices(view, streams.length > 1));
  fill("stream", [chosen.run, view], () => view && streamCards(view, summary.settings));
  const understood = runs ? summary : view?.understood ?? {};
  fill("understood", runs ? chosen.run : understood, () => [importanceCard(understood), understoodCard(understood)]);
  fill("together", summary.overall.together, () => togetherCard(summary));
  if (live) {
    fill("pulse", live.pulses, () => pulseCards(live));
    fill("letters", [summary.dead_letters, live.letters], () => lettersCard(live));
  }
}

function drawOverview(summary, streams) {
  const kind = live ? "dashboard" : runs.length > 1 ? "comparison" : "report";
  const subject = [kind === "report" && `${summary.model} on `, summary.source.split(/[\\/]/).at(-1) || summary.source];
  document.title = `${present(subject).join("")} · Driftline ${kind}`;
  fill("heading", kind, () => [el("p.brand", `Driftline ${kind}`), el("h1", subject)]);
  const timing = summary.label_timing && el("p.soft.timing", summary.label_timing);
  if (kind === "comparison") {
    fill("overview", kind, () => [columnNotices(summary), comparisonOverview(runs), timing]);
  } else {
    fill("overview", [summary, live?.now, unreachable], () => [
      columnNotices(summary),
      live && !summary.rows ? el("p.lead", "No row has been predicted yet.") : verdict(summary),
      el("div.tiles", summaryTiles(summary, streams), live && pulseTiles(live)),
      timing,
    ]);
  }
}

function matchingStreams() {
  const wanted = chosen.find.trim().toLowerCase();
  return ({ name }) => name.toLowerCase().includes(wanted);
}

function drawStreams(summary, streams, view) {
  const several = streams.length > 1;
  fill("streams", several, () => several && streamsCard((find) => go({ find, listed: STREAMS_AT_FIRST }), openMatch));
  if (!several) return void drawn.delete("stream-list");
  document.getElementById("find").value = chosen.find;
  const list = {
    matching: streams.filter(matchingStreams()),
    listed: chosen.listed,
    missing: summary.streams - streams.length,
    chosen: view.name,
  };
  fill("stream-list", list, () => streamList(list, openStream, () => choose({ listed: chosen.listed + 50 })));
}

/** Open the only stream that the search finds, or the one that it names in full. */
function openMatch() {
  const found = (runs?.[chosen.run] ?? live).streams.filter(matchingStreams());
  const match = found.length === 1 ? found[0] : found.find(({ name }) => name === chosen.find.trim());
  if (match) openStream(match.name);
}

async function openStream(stream) {
  await go({ stream });
  const part = document.getElementById(learners.length > 1 ? "comparison" : "choices");
  part.style.scrollMarginTop = live && `${document.getElementById("top").offsetHeight}px`;
  part.scrollIntoView({ behavior: "smooth" });
}

function choices(view, several) {
  const buttons = live
    ? [
      choice("All rows", !chosen.latest, () => go({ latest: false })),
      choice("Latest rows", chosen.latest, () => go({ latest: true })),
    ]
    : runs.length > 1 && runs.map((run, n) => choice(run.summary.model, n === chosen.run, () => go({ run: n })));
  const title = several || live ? ["Stream ", named(view.name)] : "Each learner in detail";
  return (several || buttons) && el("div.choices", el("h2", title), buttons);
}

function streamCards(view, settings) {
  const scored = view.score != null;
  return [
    view.measure === "recall" && thresholdCards(view, settings),
    scoresCard(view),
    forecastCards(view),
    outstandingCard(view),
    scored && mistakeCards(view, settings),
    (scored || view.alarm_count > 0) && columnsCard(view),
    learnerCards(view),
  ];
}

async function refresh() {
  const query = new URLSearchParams();
  if (chosen.stream != null) query.set("stream", chosen.stream);
  if (chosen.latest) query.set("latest", "");
  const turn = ++asked;
  const answer = await fetch(`state?${query}`, { signal: AbortSignal.timeout(10_000) })
    .then((response) => response.json())
    .catch(() => null);
  if (turn !== asked) return; // The reader chose something else meanwhile.
  refreshed = Date.now();
  unreachable = !answer;
  live = answer ?? live;
  draw();
}

async function keepFresh() {
  // Redrawing would take away the values under the pointer, a slider being dragged, or the text being copied.
  const reading = document.querySelector(".u-over:hover, .threshold :active") || !getSelection().isCollapsed;
  const held = chosen.paused || document.hidden || (reading && Date.now() - refreshed < LONGEST_HOLD_MS);
  try {
    if (!held || !live) await refresh();
  } finally {
    setTimeout(keepFresh, REFRESH_MS);
  }
}

matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  drawn.delete("stream");
  drawn.delete("comparison");
  draw();
};

onpopstate = () => choose(readAddress(learners));
Object.assign(chosen, readAddress(learners));
if (runs) draw();
else keepFresh();
