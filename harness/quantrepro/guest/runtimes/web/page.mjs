// The page that Chromium shows. Each reply that it posts is answered with the next request.

import { Sessions, failure } from "./sessions.mjs";
import { message } from "./wire.mjs";

const RELOAD = 205;

async function read(path) {
  const response = await fetch(`file?${new URLSearchParams({ path })}`);
  if (!response.ok) throw new Error(`there is no ${path}`);
  return new Uint8Array(await response.arrayBuffer());
}

async function start(sessions) {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) return { absent: "this Chromium has no software adapter for WebGPU" };
  await sessions.start();
  return { provider: "WebGPU", has_float16: adapter.features.has("shader-f16") };
}

ort.env.wasm.wasmPaths = new URL("dist/", location).href;
const sessions = new Sessions(ort, "webgpu", read);
let reply = message(await start(sessions).catch(failure));
globalThis.alive = await fetch("alive");
for (;;) {
  const response = await fetch("reply", { method: "POST", body: reply });
  if (response.status === RELOAD) break;
  reply = await sessions.answer(new Uint8Array(await response.arrayBuffer()));
}
location.reload();
