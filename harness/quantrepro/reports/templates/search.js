// What the search box holds: a release, a pasted error, or words to look for in the cases.

const flattened = (text) => text.replace(/`/g, "").replace(/\s+/g, " ").trim();
const QUOTED = 40; // characters on each side of a word that was found
const LONGEST_SHARED = 80; // a longer text may be private, and stays out of the address

// Returns the parts of a case that words are looked for in, each with its name for a reader.
function searchable(item) {
  const failed = item.rows.flatMap(trialsOf).filter((trial) => ["reproduced", "unexplained"].includes(trial.outcome));
  const parts = {
    "": [item.name, item.title],
    "its symptoms": item.symptoms.flatMap((symptom) => [symptom.text, symptom.means]),
    "its cause": item.cause,
    "its scenarios": item.rows.flatMap((row) => [row.name, row.description]),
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

// A release among the words is also found in each case that shows there.
function hasWords(item, words) {
  const inText = (word) => partsOf(item).some((part) => part.lowered.includes(word));
  return words.every((word) => inText(word) || showing(item, releaseIn(word)).length > 0);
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
  const picked = choices.ort && columnMeant(choices.ort);
  if (lastSearch?.text !== text || lastSearch.picked !== picked) {
    lastSearch = { text, picked, cases: data.cases, found: () => null, ...searchFor(text, picked) };
  }
  return lastSearch;
}

function searchFor(text, picked) {
  if (!text.trim()) return {};
  const release = /\.|latest/i.test(text) && columnMeant(text);
  if (release) return { release, shared: text };
  const answer = answerPaste(text, picked);
  if (answer) {
    const cases = answer.matches.map((match) => caseNamed(match.case)).filter(Boolean);
    return { answer, isSearch: true, cases: [...new Set(cases)] };
  }
  const words = flattened(text).toLowerCase().split(" ");
  const has = (text) => Number(words.every((word) => text.includes(word)));
  const closeness = (item) => has(item.name.toLowerCase()) + has(partsOf(item)[0].lowered);
  const cases = data.cases.filter((item) => hasWords(item, words)).sort((one, other) => closeness(other) - closeness(one));
  const version = versionOf(text);
  return {
    cases,
    isSearch: true,
    found: (item) => whereFound(item, words),
    shared: text.length <= LONGEST_SHARED && !text.trim().includes("\n") && text.trim(),
    mentioned: words.map(releaseIn).find(Boolean),
    unknownRelease: version?.length > (cases.length ? 2 : 1) && text.trim(),
  };
}
