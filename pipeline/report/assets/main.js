// Puts the page together: from the runs inside it, or else from the dashboard's server.

const REFRESH_MS = 2000;
const LONGEST_HOLD_MS = 15_000;
const runs = JSON.parse(document.getElementById("data").textContent);
const chosen = { run: 0, stream: null, find: "", listed: STREAMS_AT_FIRST, latest: false, paused: false };
let live = null;
let unreachable = false;
let asked = 0;
let refreshed = 0;

function choose(change) {
  Object.assign(chosen, change);
  if (!runs && ("stream" in change || "latest" in change)) return refresh();
  return draw();
}

function draw() {
  const notices = runs ? [] : [unreachable && "The dashboard has stopped answering. Trying again.", live && liveNotices(live)];
  const { summary, streams } = runs?.[chosen.run] ?? live ?? {};
  if (runs && summary.dead_letters) {
    notices.push(`${counted(summary.dead_letters, "row")} could not be used. The first: ${summary.first_dead_letter}`);
  }
  fill("notice", notices, () => present(notices).map((text) => el("p.notice", text)));
  if (!summary) return;
  const view = runs ? streams.find(({ name }) => name === chosen.stream) ?? streams[0] : live.view;
  // The stream in view stays, once the order of need is known, though another may overtake it.
  if (!live?.notice) chosen.stream = view?.name ?? null;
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
    fill("letters", summary.dead_letters, () => lettersCard(live));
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
    fill("overview", [summary, live?.pulses.at(-1)], () => [
      columnNotices(summary),
      live && !summary.rows ? el("p.lead", "No stream has reported yet. Each does so every 100 rows.") : verdict(summary),
      el("div.tiles", summaryTiles(summary, streams), live && pulseTiles(live)),
      timing,
    ]);
  }
}

function drawStreams(summary, streams, view) {
  const several = streams.length > 1;
  fill("streams", several, () => several && streamsCard((find) => choose({ find, listed: STREAMS_AT_FIRST })));
  if (!several) return void drawn.delete("stream-list");
  const matching = streams.filter(({ name }) => name.toLowerCase().includes(chosen.find.toLowerCase()));
  const list = {
    shown: matching.slice(0, chosen.listed),
    matching: matching.length,
    missing: summary.streams - streams.length,
    chosen: view.name,
  };
  const open = async (stream) => {
    await choose({ stream });
    document.getElementById(runs?.length > 1 ? "comparison" : "choices").scrollIntoView({ behavior: "smooth" });
  };
  fill("stream-list", list, () => streamList(list, open, () => choose({ listed: chosen.listed + 50 })));
}

function choices(view, several) {
  const buttons = live
    ? [
      choice("All rows", !chosen.latest, () => choose({ latest: false })),
      choice("Latest 5,000", chosen.latest, () => choose({ latest: true })),
      choice("Pause", chosen.paused, () => choose({ paused: !chosen.paused })),
    ]
    : runs.length > 1 && runs.map((run, n) => choice(run.summary.model, n === chosen.run, () => choose({ run: n })));
  const title = several || live ? ["Stream ", named(view.name)] : "Each learner in detail";
  return (several || buttons) && el("div.choices", el("h2", title), buttons);
}

function streamCards(view, settings) {
  const scored = view.score != null;
  return [
    view.measure === "recall" && thresholdCards(view, settings),
    scoresCard(view),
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
  // Redrawing would take away the values under the pointer, or the text being copied.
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

if (runs) draw();
else keepFresh();
