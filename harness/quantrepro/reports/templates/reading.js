// Cuts a pasted text into the fields that the rules ask about, with the patterns of inputs/.

// The table of pasting.py. It is read when a text is first searched for.
let table = null;
const readTable = () => (table ??= JSON.parse(byId("paste-table").textContent,
  (_, value) => (value?.source ? new RegExp(value.source, value.flags) : value)));

const everywhere = (pattern) => new RegExp(pattern, `${pattern.flags}g`);
// What a match's own groups hold. javascript.py names them g1, g2 and so on.
const captured = (groups = {}) => Object.keys(groups).map((name) => (name[0] === "g" && groups[name]) || "").join("");
const allCaptured = (pattern, text) => [...new Set(Array.from(text.matchAll(everywhere(pattern)), (found) => captured(found.groups)))];
const wordsOf = (text) => text.split(/[\s\x1c-\x1f\x85]+/).filter(Boolean);
const squeezed = (text) => wordsOf(text.toLowerCase()).join("").replace(/["`]/g, "'");
// Python counts an emoji as one character, and JavaScript as two.
const lengthOf = (text) => text.replace(/[\ud800-\udbff]/g, "").length;

function readReport(pasted) {
  const p = table.reading;
  const report = pasted.replace(everywhere(p.ODD_SPACE), " ").replace(everywhere(p.ZERO_WIDTH), "");
  const scripts = report.length <= p.LONGEST_ISSUE ? allCaptured(p.SCRIPT, report).filter(Boolean) : [];
  const said = report.replace(everywhere(p.FROM_IMPORT), "").toLowerCase();
  const mentioned = (words) => Object.keys(words).filter((word) => words[word].some((each) => said.includes(each)));
  const [methods, formats] = [p.TRANSFORMS, p.FORMATS].map(mentioned);
  const [method, format] = [methods, formats].map((words) => words.map((word) => p.SETTING_IN_WORDS[word]));
  return {
    report, methods, formats, method, format, setting: [...methods, ...formats].join(" "),
    version: versionIn(report, p), script: scripts.length > 0, in_browser: p.IN_BROWSER.test(report),
    ...readLog(scripts.reduce((rest, script) => rest.replaceAll(script, ""), report), p),
  };
}

function versionIn(text, { LONGEST_ISSUE: most, VERSION_FIELD, VERSION_MENTION }) {
  const ends = text.length <= most ? text : text.slice(0, most) + text.slice(-most);
  const [field = ""] = allCaptured(VERSION_FIELD, ends);
  const fitting = allCaptured(VERSION_MENTION, ends).filter((version) => version.startsWith(field));
  return fitting.length === 1 ? fitting[0] : field;
}

function readLog(pasted, p) {
  const kept = [], exceptions = [], allFrames = [];
  let functions = [], frames = [], whole = false, wrapped = 0, found;
  for (const line of linesOf(pasted, p)) {
    if (line.includes(p.TRACEBACK_START)) {
      [functions, frames, whole, wrapped] = [[], [], true, 0];
    } else if (line.includes(" in ") && (found = p.FRAME.exec(line))) {
      functions.push(captured(found.groups));
      frames.push(line.replaceAll("\\", "/"));
      allFrames.push(line);
      wrapped = 0;
    } else if (!p.SOURCE.test(line)) {
      kept.push(line);
      whole &&= !p.SHORTENED.test(line);
      if ((found = p.EXCEPTION.exec(line))) {
        exceptions.push({ type: captured(found.groups), lines: [line.slice(found.index + found[0].length)], functions, frames, whole });
        [functions, frames, whole, wrapped] = [[], [], false, p.MOST_WRAPPED];
      } else if ((wrapped = wordsOf(line).length && wrapped)) {
        exceptions.at(-1).lines.push(line);
        wrapped -= 1;
      }
    }
  }
  for (const raised of exceptions) raised.squeezed = squeezed(raised.message = wordsOf(raised.lines.join(" ")).join(" "));
  const text = wordsOf(kept.join(" ")).join(" "), cut_short = whole || functions.length > 0;
  return {
    text, exceptions, cut_short, squeezed: squeezed(text),
    last_frames: allFrames.slice(-p.FRAMES_KEPT).join(" "), last_message: exceptions.at(-1)?.message ?? "",
    killed: !exceptions.length && p.KILLED.test(text),
    failed: exceptions.some((raised) => raised.type !== "Warned") || cut_short || p.FAILED.test(text),
  };
}

// The lines as the program wrote them, whatever they have been through since.
function* linesOf(text, p) {
  text = withoutEntities(text.replaceAll("\0", "").replace(everywhere(p.COLOUR), "").replace(everywhere(p.CONTROL), ""));
  for (const [typeset, plain] of Object.entries(p.TYPESET)) text = text.replaceAll(typeset, plain);
  text = text.replace(everywhere(p.THROWN_NUMBER), p.AS_AN_EXCEPTION);
  const unescaped = (escape) => (escape[2] ? JSON.parse(`"${escape}"`) : p.ESCAPED[escape[1]] ?? escape[1]);
  for (const stored of text.split(/\r\n|[\n\r\v\f\x85\u2028\u2029]/)) {
    const escaped = stored.includes("\\") && p.IN_A_STRING.test(stored);
    for (const whole of escaped ? stored.replace(everywhere(p.ESCAPE), unescaped).split("\n") : [stored]) {
      const line = whole.replace(p.MARGIN, "");
      const joined = line.includes(p.TRACEBACK_START) || line.includes(", line ");
      yield* joined ? line.replace(everywhere(p.RUN_TOGETHER), "\n").split("\n") : [line];
    }
  }
}

// The browser knows HTML's entities, such as &quot; or &#39;. It is given nothing but those.
function withoutEntities(text) {
  const decoder = document.createElement("textarea"), decoded = {};
  return text.replace(/&#?\w{1,32};?/g, (entity) => (decoded[entity] ??= Object.assign(decoder, { innerHTML: entity }).textContent));
}
