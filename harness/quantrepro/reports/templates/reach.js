// Which cases a method or an operator can reach. cases/reach.py has worked that out for each release.

const METHODS = {
  static: { name: "Static", words: /^(?:static(?:ally)?|quantize_static)$/ },
  dynamic: { name: "Dynamic", words: /^(?:dynamic(?:ally)?|quantize_dynamic)$/ },
  nbits: { name: "Weights only (N-bit)", words: /^(?:n-?bits?|4-?bits?|weights?-only)$/ },
  float16: { name: "Float16", words: /^(?:float16|fp16)$/ },
};
// In "dynamic axes", the first word names no method.
const ABOUT_SHAPES = /^(?:ax[ei]s|shape|dim|batch)/;
const FILLER = /^(?:quanti[sz](?:e|ed|ing|ation)|models?|int8|bugs?|onnx|an?|the|my|of|on|in|for|with)$/;
// Beside a method, a kind of model stands for the operators that get quantized in it.
const FAMILIES = [
  [/bert|gpt|llama|qwen|mistral|whisper|transformer|^(?:t5|bart|vit|llm|phi)/, ["MatMul", "Gemm", "Gather", "Attention"]],
  [/resnet|mobilenet|efficientnet|unet|yolo|vgg|cnn/, ["Conv", "Gemm"]],
];
const NO_FACTS = "No facts are recorded, so not ruled out";

const OPERATORS = [...new Set(data.cases.flatMap((item) => item.reach?.operators ?? []))].sort();
const operatorMeant = (typed) => OPERATORS.find((name) => name.toLowerCase() === typed.toLowerCase());
const itemsIn = (list) => list.split(",").map((each) => each.trim()).filter(Boolean);

// A case counts as it shows on the picked releases, or else as it shows anywhere. Null is no facts.
function reachesOf(item, picked) {
  const there = picked.map((column) => standingOf(item, column).reach).filter((reach) => reach !== undefined);
  return there.length ? there : [item.reach];
}

const lacksFacts = (item, picked) => reachesOf(item, picked).includes(null);
const hasAny = (own, wanted) => !wanted.length || wanted.some((each) => own.includes(each));

const canReach = (item, picked, methods, operators) => reachesOf(item, picked).some((reach) =>
  !reach || (hasAny(reach.methods, methods) && (reach.anyOperator || hasAny(reach.operators, operators))));

const hasOperator = (item, picked, operators) =>
  operators.length > 0 && reachesOf(item, picked).some((reach) => reach && hasAny(reach.operators, operators));

// Returns the methods that a search names, and its other words, each with the operators it stands for.
function readWords(typed) {
  const methodOf = (word, n) =>
    !ABOUT_SHAPES.test(typed[n + 1] ?? "") && Object.keys(METHODS).find((method) => METHODS[method].words.test(word));
  const methods = [...new Set(typed.map(methodOf).filter(Boolean))];
  const others = typed.filter((word, n) => !methods.length || !(methodOf(word, n) || FILLER.test(word)));
  const family = (word) => (methods.length > 0 && FAMILIES.find(([names]) => names.test(word))?.[1]) || [];
  return { methods, words: others.map((word) => ({ word, operators: operatorMeant(word) ? [operatorMeant(word)] : family(word) })) };
}

// "bugs for my dynamically quantized BERT model"
function namesAWorkload(text) {
  const { methods, words } = readWords(lowerWords(text));
  return methods.length > 0 && words.every(({ word, operators }) => operators.length || releaseIn(word));
}
