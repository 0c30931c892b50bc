// Finds the table's patterns in a log, and runs its rules on them. known/conditions.py says how a
// rule reads, and known/logs.py what the fields mean. A field that is empty may be missing.

const allHold = (conditions, fields) => conditions.every(([wanted, name, within]) => {
  const value = fields[name] ?? [];
  return wanted === Boolean(within ? value.some((item) => fields[within]?.includes(item)) : value.length ?? value);
});

const firstResult = (rules, fields, matches = []) => rules.find(([, conditions, onSomeMatch]) =>
  allHold(conditions, fields) && (!onSomeMatch.length || matches.some((match) => allHold(onSomeMatch, match))))?.[0];

const filled = (template, fields) => template.replace(/\{(\w+)\}/g, (_, name) => [fields[name]].flat()[0]);

function withSigns(signs, fields) {
  for (const [name, [field, pattern]] of Object.entries(signs)) {
    const found = pattern.exec(fields[field]);
    fields[name] = found ? [captured(found.groups) || found[0]] : [];
  }
  return fields;
}

// Where a spelling's pieces first stand in order, with at most its gap between them.
function spanOf([pieces, gap, words], text) {
  if (!text.includes(pieces[0].slice(0, -1))) return null;
  if (pieces.at(-1).endsWith("'")) text += "'";
  const starts = pieces.map(() => 0);
  for (let n = 0; n < pieces.length;) {
    const after = n ? starts[n - 1] + pieces[n - 1].length : 0;
    starts[n] = text.indexOf(pieces[n], Math.max(starts[n], after));
    if (starts[n] < 0) return null;
    const isFar = n && starts[n] - after > gap;
    if (isFar) starts[n - 1] = starts[n] - gap - pieces[n - 1].length;
    n += isFar ? -1 : 1;
  }
  return { start: starts[0], end: starts.at(-1) + pieces.at(-1).length, words };
}

const firstSpan = (spellings = [], text) => spellings.reduce((span, spelling) => span ?? spanOf(spelling, text), null);

function logFields(log, release) {
  const m = table.matching, { exceptions } = log;
  const quotation = lengthOf(log.text) > m.LONGEST_QUOTE ? "" : exceptions[0]?.message ?? log.text;
  const pieces = quotation.split(m.PHRASE_END).map((piece) => piece.replace(/^[ .]+|[ .]+$/g, ""));
  const distinct = new Map(exceptions.toReversed().map((each) => [[each.type, each.squeezed, ...each.functions].join(" "), each]));
  return withSigns(m.LOG_SIGNS, {
    ...log, release: release ? [release] : [], length: lengthOf(log.text), distinct: [...distinct.values()],
    last_start: squeezed(exceptions.at(-1)?.lines[0] ?? "").slice(0, m.TELLING_START),
    quotation: [quotation], quoted_operators: allCaptured(m.OPERATOR, quotation).sort(),
    quoted_phrases: pieces.filter((piece) => wordsOf(piece).length >= m.FEWEST_WORDS),
  });
}

// The places where a log has a symptom's message, or some of it, each with the rules for it.
function findsOf(one, log) {
  const m = table.matching, finds = [];
  const present = one.in_exception?.filter((spelling) => spanOf(spelling, log.squeezed));
  for (const raised of present?.length ? log.distinct : []) {
    const span = firstSpan(present, raised.squeezed);
    const lead = raised.functions.findLastIndex((name) => one.places?.includes(name));
    if (span && finds.push({ rules: m.IN_EXCEPTION, raised, span, lead }) === m.MOST_EXCEPTIONS) break;
  }
  if (finds.length) return finds;
  const span = present?.length !== 0 && firstSpan(one.in_text, log.squeezed);
  if (span) return [{ rules: m.IN_TEXT, span, lead: span.start }];
  const shared = (a, b) => (b.includes(a) ? a : a.includes(b) && b.length >= m.SHORTEST_FRAGMENT ? b : "");
  const phrases = log.quoted_phrases.flatMap((a) => (one.phrases ?? []).map((b) => shared(a, b)));
  const [phrase] = sortedBy(phrases, (each) => [-each.length]);
  return [phrase ? { rules: m.IN_QUOTATION, raised: log.exceptions[0], phrase, lead: phrase.length } : { rules: m.WITHOUT_MESSAGE, lead: 0 }];
}

// A match is all the fields of its log, its symptom and its passage, with what has been ruled on it.
function matchOf(one, find, log) {
  const { raised } = find, { type = "", functions = [], frames = [], whole } = raised ?? {};
  const passage = raised ?? log;
  passage.fields ??= withSigns(table.matching.PASSAGE_SIGNS, {
    message: raised?.message ?? log.text, type: raised ? [type] : [], type_name: type, functions, whole,
    innermost: functions.slice(-1), files: frames.join("\n"), innermost_file: frames.at(-1) ?? "",
    is_last: raised?.squeezed.includes(log.last_start),
  });
  const has_context = log.length - (raised ? lengthOf(raised.lines[0]) : one.longest_text ?? 0) > table.matching.LEAST_CONTEXT;
  const fields = { ...log, ...one, ...passage.fields, ...find, has_context };
  return ruled(fields, firstResult(find.rules, fields) ?? [null]);
}

function ruled(match, [likeness, doubt]) {
  const surety = table.matching.LIKENESSES.findIndex(([each]) => each === likeness);
  const counts = table.matching.LIKENESSES[surety]?.[1];
  return likeness && { ...match, likeness, surety, counts, is_symptom: likeness === "symptom", doubt: filled(doubt, match) };
}

function beside(one, other) {
  const same_exception = Boolean(one.raised) && one.raised === other.raised;
  const [ahead, behind] = [one.lead > other.lead, one.lead < other.lead];
  return { __proto__: one, ...one.precedence?.[other.name], same_case: one.case === other.case, same_exception, ahead, behind };
}

// The lowest first, as Python sorts by a tuple of numbers and booleans.
function sortedBy(items, key) {
  const compare = ([a], [b]) => a.map((value, n) => value - b[n]).find(Boolean) ?? 0;
  return items.map((item) => [key(item), item]).sort(compare).map(([, item]) => item);
}

// Returns the likeliest first.
function matchLog(log) {
  const best = (one) => sortedBy(findsOf(one, log).map((find) => matchOf(one, find, log)).filter(Boolean), (m) => [m.surety])[0];
  const weighed = (matches, rules) => matches.map((match) => {
    const ruling = firstResult(rules, match, matches.map((each) => beside(each, match)));
    return ruling ? ruled(match, ruling) : match;
  }).filter(Boolean);
  const { WEIGHING, LESS_LIKELY } = table.matching;
  return sortedBy(WEIGHING.reduce(weighed, table.symptoms.map((one) => best((log.in_browser && one.for_a_browser) || one)).filter(Boolean)), (match) =>
    [match.surety, ...LESS_LIKELY.map((each) => allHold(each, match)), -(match.span?.words ?? 0), -(match.shown_on?.length ?? 0)]);
}
