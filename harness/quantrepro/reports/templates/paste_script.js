// Whether a piece of an issue is Python. Triage asks Python's parser, which a browser lacks, so this
// looks for what prose and logs have and programs do not.

const KEYWORDS = new Set(
  ("and as assert async await case class def del elif else except for from global if import in is "
    + "lambda match nonlocal not or raise return while with yield").split(" "),
);
// "if x:", "else:" or "def f():"
const OPENS_A_BLOCK = /^(?:if|elif|else|for|while|try|except|finally|with|def|class|async|match|case)\b/;
// A comment, or a string such as f"{x}" or '''text'''
const COMMENT_OR_STRING =
  /#.*|(?:\b[rbfu]{1,2})?(?:("""|''')(?:\\[^]|[^\\])*?\1|"(?:\\[^]|[^"\\\n])*"|'(?:\\[^]|[^'\\\n])*')/gi;
// 1e-5, 0x1f, onnx, a string's stand-in, or any one sign
const TOKEN = /\d[\d_]*\.?\d*(?:e[-+]?\d+)?j?(?!\w)|[\p{L}\p{N}_]+|\.\.\.|!=|\S/giu;
const STRING = "\ue000";

function isPython(source) {
  if (!RULES.LOOKS_LIKE_CODE.test(source)) return false;
  const bare = dedented(source)
    .replace(everywhere(RULES.MAGIC), "$1pass")
    .replace(COMMENT_OR_STRING, (found) => (found[0] === "#" ? "" : STRING))
    .replaceAll("\\\n", " ");
  const statements = statementsOf(bare);
  return statements !== null && isIndentedAsPython(statements);
}

function dedented(source) {
  const lines = source.split("\n");
  const indents = lines.filter((line) => line.trim()).map((line) => line.search(/\S/));
  const margin = indents.reduce((a, b) => Math.min(a, b), Infinity);
  return lines.map((line) => line.slice(margin)).join("\n");
}

// Each statement's indentation, its tokens and those of them outside brackets, or null at the
// first that is none.
function statementsOf(source) {
  const statements = [], open = [];
  for (const line of source.split("\n").filter((each) => each.trim())) {
    if (!open.length) statements.push({ indent: line.search(/\S/), tokens: [], outer: [] });
    for (const token of line.match(TOKEN)) {
      if (")]}".includes(token) && open.pop() !== "([{"[")]}".indexOf(token)]) return null;
      statements.at(-1).tokens.push(token);
      if (!open.length) statements.at(-1).outer.push(token);
      if ("([{".includes(token)) open.push(token);
    }
    if (!open.length && !isStatement(statements.at(-1))) return null;
  }
  return open.length ? null : statements;
}

function isIndentedAsPython(statements) {
  const levels = [0];
  let opened = false;
  for (const { indent, tokens } of statements) {
    if (opened !== indent > levels.at(-1)) return false;
    if (opened) levels.push(indent);
    while (indent < levels.at(-1)) levels.pop();
    if (indent !== levels.at(-1)) return false;
    opened = tokens.at(-1) === ":";
  }
  return !opened;
}

function isStatement({ tokens, outer }) {
  const isValue = (token) => /^[\p{L}\p{N}_\ue000]|^\.\.\./u.test(token) && !KEYWORDS.has(token);
  const endsAValue = (token) => isValue(token) || ")]}".includes(token);
  const isSign = (token) => /^(?:[-+*/%@&|^~<>=.,:;()[\]{}]|!=)$/.test(token);
  const fitsItsPlace = (token, n) => {
    if (!isValue(token)) return isSign(token) || KEYWORDS.has(token);
    const before = tokens[n - 1];
    return !n || !endsAValue(before) || (token === STRING && before === STRING);
  };
  const [first, last] = [tokens[0], tokens.at(-1)];
  // "KeyError: 'x'" or "Output:", but not "x: int = 1" or "f = lambda: 1"
  const isLabel = outer.includes(":") && !OPENS_A_BLOCK.test(first) && !outer.includes("=");
  const hangs = /^[-+/%@&|^~<>=.]$/.test(last) || (last === "*" && !tokens.includes("import"));
  return tokens.every(fitsItsPlace) && !isLabel && !hangs && !/^[/%&|^<>=.,:;]$/.test(first);
}
