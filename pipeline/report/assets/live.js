// What only the dashboard has: throughput, lag and the latest dead letters.

const STALE_SECONDS = 30;
const clock = (seconds) => (seconds == null ? "–" : new Date(1000 * seconds).toLocaleTimeString("en-GB"));
const TIME_AXIS = { title: "Time", tick: clock, format: clock, whole: true, space: 80 };

function pulseTiles({ pulses }) {
  const [, rate, lag] = pulses.at(-1) ?? [];
  return [
    tile("Throughput", whole(rate == null ? null : mean(pulses.slice(-3).map((pulse) => pulse[1]))), "rows a second"),
    tile("Lag", whole(lag), "messages waiting"),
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
      card("Lag", plot("Messages that wait for a worker", 2)),
    ),
  ];
}

function liveNotices({ notice, now, pulses, summary: { unreadable, forgotten } }) {
  const age = now - pulses.at(-1)?.[0];
  return [
    notice ?? (age > STALE_SECONDS && `Nothing has been read since ${clock(now - age)}. Check the schema registry.`),
    unreadable > 0 && `Skipped ${counted(unreadable, "record")} of the metrics and alarms topics that could not be read.`,
    forgotten > 0 && "There are more streams than --streams allows, so those silent longest are left out.",
  ];
}

function lettersCard({ letters, summary }) {
  const columns = [
    ["Reason", ".text", (letter) => letter.reason],
    ["Key", ".text", (letter) => el("bdi", shorten(letter.key, 80))],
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
