// Making elements. A string only ever becomes a text node.

const byId = (id) => document.getElementById(id);
const nodesOf = (children) => children.flat(Infinity).filter(Boolean);

// An attribute that is null is left out, and one that is a function listens for that event.
function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null) element.setAttribute(name, value);
  }
  element.append(...nodesOf(children));
  return element;
}

const fill = (element, ...children) => element.replaceChildren(...nodesOf(children));
const link = (href, ...children) => h("a", { href }, children);
const faint = (...children) => h("p", { class: "faint" }, children);
const notice = (...children) => h("p", { class: "notice" }, children);
const button = (text, click) => h("button", { type: "button", click }, text);
const titled = (tag, title, ...content) => [h(tag, {}, title), content];
const commas = (parts) => parts.map((part, n) => [n > 0 && ", ", part]);
const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

// Pass `per_channel=True` to `quantize_static`.
const prose = (text, asCode = (code) => h("code", {}, code)) =>
  text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? asCode(part) : part));

// A folded part. Its name lets it be opened again after a reload.
const folded = (name, summary, ...content) =>
  h("details", { "data-name": name }, h("summary", {}, summary), content);

function facts(headings, rows) {
  const line = (cells) => h("tr", {}, cells.map((c, n) => h("td", { "data-heading": headings[n] }, c)));
  const heading = h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text)));
  return h("table", { class: "facts" }, h("thead", {}, heading), h("tbody", {}, rows.map(line)));
}

// Pairs of a name and a value. One with no value is left out.
function terms(pairs) {
  const filled = pairs.filter(([, value]) => nodesOf([value]).length);
  return h("dl", {}, filled.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

// Returns a Map from each key to the items that have it, in their first order.
function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    groups.set(key, [...(groups.get(key) ?? []), item]);
  }
  return groups;
}
