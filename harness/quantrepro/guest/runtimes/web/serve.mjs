// The process of a web runtime: `serve.mjs FOLDER wasm` or `serve.mjs FOLDER chromium PROGRAM BUILD`.
// FOLDER holds node_modules. Like ../service.py, it sends one message as soon as it runs and another
// once ORT is ready, and then answers requests until its input closes.

import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";

import { inChromium } from "./chromium.mjs";
import { Sessions, failure } from "./sessions.mjs";
import { message } from "./wire.mjs";

const [folder, runtime, ...more] = process.argv.slice(2);

function send(data) {
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(data.length));
  process.stdout.write(length);
  process.stdout.write(data);
}

async function* requests() {
  let [chunks, held, wanted] = [[], 0, Infinity];
  for await (const chunk of process.stdin) {
    chunks.push(chunk);
    held += chunk.length;
    if (wanted === Infinity && held >= 8) wanted = 8 + Number(Buffer.concat(chunks).readBigUInt64LE());
    // The host waits for each reply, so no chunk holds a part of the next request.
    if (held === wanted) {
      yield Buffer.concat(chunks).subarray(8);
      [chunks, held, wanted] = [[], 0, Infinity];
    }
  }
}

async function inNode() {
  delete globalThis.fetch; // old releases would fetch their WebAssembly by its path, and fail
  const ort = createRequire(join(folder, "main.js"))("onnxruntime-web");
  const sessions = new Sessions(ort, "wasm", async (path) => new Uint8Array(await readFile(path)));
  const ready = await sessions.start().then(() => ({ provider: "CPUExecutionProvider" }), failure);
  // Old releases add handlers that end the process when their WebAssembly aborts.
  process.removeAllListeners("unhandledRejection").on("unhandledRejection", () => {});
  return { ready: message(ready), answer: (request) => sessions.answer(request) };
}

send(message({}));
const { ready, answer } = await (runtime === "wasm" ? inNode() : inChromium(folder, ...more));
send(ready);
for await (const request of requests()) send(await answer(request));
process.exit();
