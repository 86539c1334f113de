// Elements and numbers. Text only ever enters the page as text nodes, so names need no escaping.

/** el("p.soft", {title}, ...children). The attributes are optional; false and null are skipped. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name === "style") Object.assign(node.style, value);
      else if (name.startsWith("on")) node[name] = value;
      else node.setAttribute(name, value);
    }
  }
  node.append(...present(children));
  return node;
}

const present = (parts) => parts.flat(Infinity).filter((part) => part != null && part !== false);
const card = (title, ...content) => el("section.card", el("h2", title), content);
const sentence = (...parts) => el("p", parts);
const aside = (...parts) => el("p.soft", parts);
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const named = (text) => el("bdi.name", { title: text }, shorten(text, 80) || "(no name)");
const tint = (name, share) => `color-mix(in srgb, var(--${name}) ${100 * share}%, transparent)`;

const tile = (title, figure, note) =>
  el("div.tile", el("span.soft", title), el("strong", figure), note && el("span.soft", note));

const choice = (title, pressed, onclick) =>
  el("button.choice", { "aria-pressed": pressed, "data-key": title, onclick }, title);

/** Columns are [title, classes, item => content]. Class "wide" hides one on a phone. */
function table(columns, items, isChosen = () => false) {
  const head = el("tr", columns.map(([title, classes]) => el(`th${classes}`, title)));
  const rows = items.map((item) => el(
    isChosen(item) ? "tr.chosen" : "tr",
    columns.map(([, classes, content]) => el(`td${classes}`, content(item))),
  ));
  return el("div.scroll", el("table.list", el("thead", head), el("tbody", rows)));
}

function formatter(options) {
  const format = new Intl.NumberFormat("en", options).format;
  return (value) => (value == null ? "–" : format(value));
}

const whole = formatter({ maximumFractionDigits: 0 });
const compact = formatter({ notation: "compact", maximumSignificantDigits: 4 });
const decimal = formatter({ maximumSignificantDigits: 4 });
const scientific = formatter({ notation: "scientific", maximumSignificantDigits: 3 });
const shortPercent = formatter({ style: "percent", maximumFractionDigits: 1 });
const percent = formatter({ style: "percent", minimumFractionDigits: 1 });
const finePercent = formatter({ style: "percent", minimumFractionDigits: 2 });
const number = (x) => (x && Math.abs(Math.log10(Math.abs(x)) - 2) > 6 ? scientific : decimal)(x);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

function mean(values) {
  const known = values.filter((value) => value != null);
  return known.length ? sum(known) / known.length : null;
}

const drawn = new Map();

/** Fill one part of the page, unless its inputs are as they were. Focus and open lists are kept. */
function fill(id, inputs, build) {
  const part = document.getElementById(id);
  const key = JSON.stringify(inputs);
  if (drawn.get(id) === key) return;
  drawn.set(id, key);
  const focused = part.contains(document.activeElement) && document.activeElement.dataset.key;
  const wasOpen = part.querySelector("details")?.open;
  part.replaceChildren(...present([build()]));
  if (wasOpen) part.querySelector("details")?.setAttribute("open", "");
  const again = [...part.querySelectorAll("[data-key]")].find((n) => n.dataset.key === focused);
  again?.focus({ preventScroll: true });
  dropHiddenCharts();
}
