// What the reader has chosen. The address holds it, so that a link, a reload and Back all work.

const chosen = { stream: null, run: 0, find: "", latest: false, listed: STREAMS_AT_FIRST, paused: false };

/** `learners` are the names of a comparison's runs. */
function readAddress(learners) {
  const said = new URLSearchParams(location.hash.slice(1));
  return {
    stream: said.get("stream"),
    run: Math.max(learners.indexOf(said.get("learner")), 0),
    find: said.get("find") ?? "",
    latest: said.has("latest"),
  };
}

/** Back undoes a step. Typing in the search is none, or it would take as many presses to undo. */
function writeAddress(learners, isStep) {
  const said = new URLSearchParams();
  if (chosen.stream != null) said.set("stream", chosen.stream);
  if (learners.length > 1) said.set("learner", learners[chosen.run]);
  if (chosen.find) said.set("find", chosen.find);
  if (chosen.latest) said.set("latest", "1");
  if (`#${said}` !== location.hash) history[isStep ? "pushState" : "replaceState"](null, "", `#${said}`);
}
