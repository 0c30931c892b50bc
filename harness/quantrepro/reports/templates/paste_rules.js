// The data of reports/paste_rules.py, and the ways to use it that Python has built in.

// Triage's constants, under their names in Python. A Step is [sentence, code].
const RULES = Object.fromEntries(Object.entries(exportedRules).map(
  ([name, rule]) => [name, rule.source ? new RegExp(rule.source, rule.flags) : rule],
));

// A field that is empty or false was left out.
const KNOWN = facts.known.map((one) => ({
  texts: [], types: [], inside: [], via: [], inFile: [], viaFile: [], unless: [], given: [], scenarios: [], when: "",
  shownOn: [], timesShown: 0, cleanOn: [], ...one,
  raises: one.kind === "exception",
  warns: one.kind === "warning",
}));

const everywhere = (pattern) => new RegExp(pattern, `${pattern.flags}g`);

// What the one group that took part in a match holds.
const captured = (found) =>
  Object.entries(found.groups).filter(([name]) => name[0] === "g").map(([, text]) => text).join("");

const allCaptured = (pattern, text) => [...text.matchAll(everywhere(pattern))].map(captured);

const filled = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name]);

const wordsOf = (text) => text.split(/[\s\x1c-\x1f\x85]+/).filter(Boolean);

// Python counts an emoji as one character, and JavaScript as two.
const lengthOf = (text) => text.length - (text.match(/[\ud800-\udbff][\udc00-\udfff]/g)?.length ?? 0);

const longest = (texts) => texts.reduce((a, b) => (b.length > a.length ? b : a), "");

// The lowest first, as Python sorts by a tuple of numbers and booleans.
function sortedBy(items, key) {
  const compare = ([a], [b]) => a.map((value, n) => value - b[n]).find(Boolean) ?? 0;
  return items.map((item) => [key(item), item]).sort(compare).map(([, item]) => item);
}

function covers(spans, release) {
  const place = RULES.RELEASES.indexOf(release);
  return spans.some(([first, last]) => first <= place && place <= last);
}
