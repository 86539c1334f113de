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
// Names often begin alike, so it is the middle that goes.
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text);
const named = (text) => el("bdi.name", { title: text }, shorten(text, 160) || "(no name)");
const tint = (name, share) => `color-mix(in srgb, var(--${name}) ${100 * share}%, transparent)`;

const tile = (title, figure, note) =>
  el("div.tile", el("span.soft", title), el("strong", figure), note && el("span.soft", note));

const choice = (title, pressed, onclick) =>
  el("button.choice", { "aria-pressed": pressed, "data-key": title, onclick }, title);

const sortings = new Map();
const alphabet = new Intl.Collator("en", { numeric: true });

/**
 * Columns are [title, classes, item => content]. Class "wide" hides one on a phone. A heading sorts
 * by what the cells say, or by the column's fourth part, item => key. Then the first `most` are shown.
 */
function table(columns, items, isChosen = () => false, most = Infinity) {
  const holder = el("div.scroll");
  const name = columns.map(([title]) => title).join();
  const heading = ([title, classes], place) => {
    const { by, sign } = sortings.get(name) ?? {};
    const onclick = () => {
      // Upwards, downwards, and then back to the table's own order.
      if (by === place && sign < 0) sortings.delete(name);
      else sortings.set(name, { by: place, sign: by === place ? -1 : 1 });
      refill(holder, build());
    };
    const order = by === place ? (sign > 0 ? "ascending" : "descending") : "none";
    return el(`th${classes}`, { "aria-sort": order }, title && el("button.sort", { "data-key": `sort ${title}`, onclick }, title));
  };
  const row = (item) => el(
    isChosen(item) ? "tr.chosen" : "tr",
    columns.map(([, classes, content]) => el(`td${classes}`, content(item))),
  );
  const build = () => {
    const sorting = sortings.get(name);
    const ordered = sorting ? sorted(items, columns[sorting.by], sorting.sign) : items;
    return el("table.list", el("thead", el("tr", columns.map(heading))), el("tbody", ordered.slice(0, most).map(row)));
  };
  holder.append(build());
  return holder;
}

/** Cells with no figure go last, in either direction. */
function sorted(items, [, , content, key = content], sign) {
  const cells = items.map((item) => {
    const text = el("td", key(item)).textContent;
    return { item, text, isEmpty: text === "" || text === "–", value: Number(text.replace(/[,%]/g, "")) };
  });
  const areNumbers = cells.every(({ isEmpty, value }) => isEmpty || !Number.isNaN(value));
  const compare = (a, b) => (areNumbers ? a.value - b.value : alphabet.compare(a.text, b.text));
  return cells.sort((a, b) => a.isEmpty - b.isEmpty || sign * compare(a, b)).map(({ item }) => item);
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

/** Fill one part of the page, unless its inputs are as they were. */
function fill(id, inputs, build) {
  const key = JSON.stringify(inputs);
  if (drawn.get(id) === key) return;
  drawn.set(id, key);
  refill(document.getElementById(id), build());
  dropHiddenCharts();
}

/** Replace a part's content, and keep its focus, its open lists and how far its tables are scrolled. */
function refill(part, content) {
  const all = (selector) => [...part.querySelectorAll(selector)];
  const controls = () => all("button, input, summary, [tabindex]");
  const focused = document.activeElement;
  // A control is known by its data-key. Those that share one, or have none, are known by their order.
  const alike = () => controls().filter(({ dataset, tagName }) => dataset.key === focused.dataset.key && tagName === focused.tagName);
  const place = alike().indexOf(focused);
  const opened = all("details").map(({ open }) => open);
  const scrolled = all(".scroll").map(({ scrollLeft }) => scrollLeft);
  part.replaceChildren(...present([content]));
  all("details").forEach((list, n) => (list.open ||= opened[n]));
  all(".scroll").forEach((box, n) => scrolled[n] && (box.scrollLeft = scrolled[n]));
  alike()[place]?.focus({ preventScroll: true });
}
