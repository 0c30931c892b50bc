// What the search box holds: a release, a pasted error, or words to look for in the cases.

const flattened = (text) => text.replace(/`/g, "").replace(/\s+/g, " ").trim();
const QUOTED = 40; // characters on each side of a word that was found
const LONGEST_SHARED = 80; // a longer text may be private, and stays out of the address

// Returns the parts of a case that words are looked for in, each with its name for a reader.
// A workaround is no part: it tells of what does not have the bug.
function searchable(item) {
  const bugs = item.rows.filter((row) => !isWorkaround(row));
  const failed = bugs.flatMap(trialsOf).filter((trial) => ["reproduced", "unexplained"].includes(trial.outcome));
  const parts = {
    "": [item.name, item.title],
    "its symptoms": item.symptoms.flatMap((symptom) => [symptom.text, symptom.means]),
    "its cause": item.cause,
    "its scenarios": bugs.flatMap((row) => [row.name, row.description]),
    "its report": [item.url],
    "its output": [...new Set(failed.flatMap((trial) => [trial.detail, trial.traceback]))],
  };
  return Object.entries(parts).map(([place, texts]) => {
    const text = flattened(texts.join(" "));
    return { place, text, lowered: text.toLowerCase() };
  });
}

const partsOf = (item) => (item.searchable ??= searchable(item));
const releaseIn = (word) => word.includes(".") && columnMeant(word);

const mentions = (item, word) => partsOf(item).some((part) => part.lowered.includes(word));

// A word is also found in each case that shows on that release, or whose model has that operator.
const hasWord = (item, { word, operators }, picked) =>
  mentions(item, word) || showing(item, releaseIn(word)).length > 0 || hasOperator(item, picked, operators);

function operatorFound(item, words, picked) {
  const names = words.flatMap(({ operators }) => operators).filter((name) => hasOperator(item, picked, [name]));
  return names.length > 0 && ["It can reach ", commas(names.map((name) => h("mark", {}, name))), "."];
}

// Quotes where a word was found that the case's name and title lack.
function whereFound(item, words) {
  const [heading, ...rest] = partsOf(item);
  const wanted = words.filter((word) => !heading.lowered.includes(word));
  const has = (word) => (part) => part.lowered.includes(word);
  const word = wanted.length > 0 && [words.join(" "), ...wanted].find((each) => rest.some(has(each)));
  if (!word) return null;
  const { place, text, lowered } = rest.find(has(word));
  const start = lowered.indexOf(word);
  const end = start + word.length;
  const before = start > QUOTED ? text.slice(start - QUOTED, start).replace(/^(\S* )?/, "…") : text.slice(0, start);
  const after = text.length > end + QUOTED ? text.slice(end, end + QUOTED).replace(/( \S*)?$/, "…") : text.slice(end);
  return [`In ${place}: ${before}`, h("mark", {}, text.slice(start, end)), after];
}

let lastSearch = null;

// Returns `cases`, those that match, and `found`, which says what matched in one of them.
function readSearch(text) {
  const picked = choices.ort ? [choices.ort, choices.to].map((each) => each && columnMeant(each)).filter(Boolean) : [];
  const key = `${picked} ${text}`;
  if (lastSearch?.key !== key) lastSearch = { key, cases: data.cases, methods: [], found: () => null, ...searchFor(text, picked) };
  return lastSearch;
}

function searchFor(text, picked) {
  if (!text.trim()) return {};
  const release = /\.|latest/i.test(text) && columnMeant(text);
  if (release) return { release, shared: text };
  const answer = answerPaste(text, picked[0]);
  if (!answer) return wordSearch(text, picked);
  const cases = answer.matches.map((match) => caseNamed(match.case)).filter(Boolean);
  return { answer, isSearch: true, cases: [...new Set(cases)] };
}

const lowerWords = (text) => flattened(text).toLowerCase().split(" ");

function wordSearch(text, picked) {
  const typed = lowerWords(text), { methods, words } = readWords(typed);
  const plain = words.map(({ word }) => word);
  const fits = (item) => canReach(item, picked, methods, []) && words.every((word) => hasWord(item, word, picked));
  const isNamed = (item) => typed.every((word) => item.name.toLowerCase().includes(word));
  const inHeading = (item) => plain.every((word) => partsOf(item)[0].lowered.includes(word));
  const distance = (item) => [!isNamed(item), !inHeading(item), !plain.every((word) => mentions(item, word))];
  const cases = sortedBy(data.cases.filter(fits), distance);
  const version = versionOf(text);
  return {
    cases, methods,
    isSearch: true,
    found: (item) => whereFound(item, plain) || (!inHeading(item) && operatorFound(item, words, picked)),
    otherMethod: methods.length ? data.cases.filter((item) => isNamed(item) && !fits(item)) : [],
    shared: text.length <= LONGEST_SHARED && !text.trim().includes("\n") && text.trim(),
    mentioned: typed.map(releaseIn).find(Boolean),
    unknownRelease: version?.length > (cases.length ? 2 : 1) && text.trim(),
  };
}
