// What only the dashboard has: whether its figures are fresh, throughput, lag and dead letters.

const STALE_SECONDS = 30;
const BEHIND_SECONDS = 60;
const clock = (seconds) => (seconds == null ? "–" : new Date(1000 * seconds).toLocaleTimeString("en-GB"));
const day = (seconds) => new Date(1000 * seconds).toLocaleDateString("sv"); // Swedish dates are ISO 8601's.
const TIME_AXIS = { title: "Time", tick: clock, format: clock, whole: true, space: 80 };

function pulseTiles({ pulses }) {
  const [, rate, lag, uncopied] = pulses.at(-1) ?? [];
  return [
    tile("Throughput", whole(rate == null ? null : mean(pulses.slice(-3).map((pulse) => pulse[1]))), "rows a second"),
    tile("Lag", whole(lag), uncopied ? `waiting, ${whole(uncopied)} of them for the intake` : "messages waiting"),
  ];
}

function pulseCards({ pulses }) {
  const x = pulses.map(([time]) => time);
  const plot = (title, place) => chart({
    about: `${title} over time`, x, xAxis: TIME_AXIS, format: whole, range: fromZero, height: 130,
    lines: [{ title, colour: "model", values: pulses.map((pulse) => pulse[place]) }],
  });
  return pulses.length > 1 && [
    el("div.choices", el("h2", "The whole pipeline")),
    el(
      "div.pair",
      card("Throughput", plot("Rows predicted a second", 1)),
      card("Lag", plot("Messages that wait", 2)),
    ),
  ];
}

/** Why the figures are not those of the present, if they are not. */
function staleness({ notice, now, pulses }) {
  const [time, , lag] = pulses.at(-1) ?? [];
  if (notice) return notice;
  if (now - time > STALE_SECONDS) return `Nothing has been read since ${clock(time)}. Check the schema registry.`;
  // The oldest of the messages that wait has been there for about lag / rate seconds.
  const lately = pulses.filter(([then]) => then > time - BEHIND_SECONDS);
  const rate = mean(lately.map((pulse) => pulse[1]));
  const least = Math.min(...lately.map((pulse) => pulse[2]));
  return rate > 0 && least > Math.max(BEHIND_SECONDS * rate, 1000) &&
    `The workers are behind. ${counted(lag, "message")} wait, which is about ${counted(Math.round(lag / rate / 60), "minute")} of work.`;
}

/** Old figures cannot say that a stream is well. */
const outOfDate = (stream) => (stream.level ? stream : { ...stream, level: 1, reason: "Out of date" });

function drawStatus(live, isStale, isPaused, onPause) {
  const time = live?.pulses.findLast(([, , lag]) => lag != null)?.[0];
  const state = isPaused ? "Paused" : isStale ? "Not up to date" : "Live";
  document.getElementById("top").className = "live";
  fill("status", isPaused, () => [el("span", { id: "freshness" }), choice("Pause", isPaused, onPause)]);
  document.getElementById("freshness").replaceChildren(
    el(state === "Live" ? "span.fresh" : "span.stale", state),
    el("span.soft", time && ` Read from Kafka at ${clock(time)}`),
  );
}

function liveNotices({ summary: { unreadable, forgotten } }) {
  return [
    unreadable > 0 && `Skipped ${counted(unreadable, "record")} of the metrics and alarms topics that could not be read.`,
    forgotten > 0 && "There are more streams than --streams allows, so those silent longest are left out.",
  ];
}

function lettersCard({ letters, summary }) {
  const columns = [
    ["Time", ".text", ({ time }) => `${day(time)} ${clock(time)}`],
    ["Stream", ".text", ({ stream, key }) => (stream == null ? el("span.soft", "not known", key && [", key ", named(key)]) : named(stream))],
    ["Reason", ".text", (letter) => letter.reason],
    ["Topic, partition and offset", ".text.wide", (letter) => `${letter.topic} ${letter.partition} ${letter.offset}`],
  ];
  return letters.length > 0 && card(
    "Dead letters",
    sentence(
      `${counted(summary.dead_letters, "message")} could not be used. These are the latest. Once the cause is fixed, `,
      el("code", "driftline resend"), " sends them again.",
    ),
    table(columns, letters),
  );
}
