// A report's text: the release, the log and whether it has a script. This follows inputs/issue.py
// and known/setting.py.

function parseIssue(text) {
  text = text.replace(everywhere(RULES.ODD_SPACE), " ").replace(everywhere(RULES.ZERO_WIDTH), "");
  const lines = text.replaceAll("\r\n", "\n").split("\n");
  const mayHaveCode = RULES.IMPORTS.test(text) || /```|~~~/.test(text);
  const blocks = text.length <= RULES.LONGEST_ISSUE && mayHaveCode ? pythonBlocks(lines) : [];
  for (const { start, end } of blocks) lines.fill("", start, end);
  const version = versionIn(text);
  return {
    text, version,
    log: parseLog(lines.join("\n")),
    release: RULES.RELEASES.find((each) => each === version || each === `${version}.0`) ?? null,
    hasScript: blocks.some(({ source }) => RULES.IMPORTS.test(source)),
    setting: settingIn(text),
  };
}

function versionIn(text) {
  const most = RULES.LONGEST_ISSUE;
  const ends = text.length <= most ? text : text.slice(0, most) + text.slice(-most);
  const mentioned = [...new Set(allCaptured(RULES.VERSION_MENTION, ends))];
  const [field] = allCaptured(RULES.VERSION_FIELD, ends);
  const fitting = mentioned.filter((version) => version.startsWith(field ?? ""));
  return fitting.length === 1 ? fitting[0] : field ?? null;
}

function pythonBlocks(lines) {
  const fenced = fencedBlocks(lines).filter(({ source }) => isPython(source));
  return fenced.length ? fenced : unfencedBlocks(lines);
}

// Markdown's fences, also within a quotation or a list: ```python, "> ~~~" or "1. ```"
function fencedBlocks(lines) {
  const blocks = [];
  for (let start = 0; start < lines.length; start += 1) {
    const opening = /^((?: {0,3}> ?)*)( {0,3}(?:[-*+] |\d+[.)] )?)(`{3,}(?!.*`)|~{3,})/.exec(lines[start]);
    if (!opening) continue;
    const [, quoted, indent, fence] = opening, inner = [];
    const closing = new RegExp(`^ {0,${indent.length + 3}}${fence}${fence[0]}*\\s*$`);
    let end = start + 1;
    while (end < lines.length && lines[end].startsWith(quoted.trimEnd())) {
      const line = lines[end].slice(quoted.length);
      end += 1;
      if (closing.test(line)) break;
      inner.push(line);
    }
    blocks.push({ start, end, source: inner.join("\n") });
    start = end - 1;
  }
  return blocks;
}

function unfencedBlocks(stored) {
  const whole = stored.join("\n");
  if (isPython(whole)) return [{ start: 0, end: stored.length, source: whole }];
  const lines = stored.map((line) => line.replace(RULES.AS_CODE, "$1"));
  const start = lines.findIndex((line, n) => RULES.IMPORT.test(line) && !lines[n - 1]?.includes(", line "));
  if (start < 0) return [];
  const section = lines.findIndex((line, n) => n >= start && RULES.SECTION_START.test(line));
  for (let end = Math.min(section < 0 ? lines.length : section, start + RULES.MOST_UNFENCED); end > start; end -= 1) {
    const source = lines.slice(start, end).join("\n");
    if (isPython(source)) return [{ start, end, source }];
  }
  return [];
}

function settingIn(text) {
  const said = text.replace(everywhere(RULES.FROM_IMPORT), "").toLowerCase();
  const spellings = { ...RULES.TRANSFORMS, ...RULES.FORMATS };
  return Object.keys(spellings).filter((word) => spellings[word].some((each) => said.includes(each)));
}

function ruledOut(one, setting) {
  for (const alternatives of one.raises || one.warns ? [RULES.TRANSFORMS, RULES.FORMATS] : []) {
    const needed = Object.keys(alternatives).filter((word) => one.given.includes(word));
    const found = Object.keys(alternatives).filter((word) => setting.includes(word));
    if (needed.length && found.length && !needed.some((word) => found.includes(word))) {
      const needs = needed.map((word) => RULES.SETTING_IN_WORDS[word]).join(" or ");
      return filled(RULES.OTHER_SETTING, { needs, has: RULES.SETTING_IN_WORDS[found[0]] });
    }
  }
  return "";
}
