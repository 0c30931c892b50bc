// Starts Chromium on a page that this process serves, and passes requests on to that page.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createReadStream, existsSync } from "node:fs";
import { createServer } from "node:http";
import { basename, extname, join } from "node:path";
import { pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";

import { message, readMessage } from "./wire.mjs";

const FLAGS = [
  "--headless",
  "--enable-unsafe-webgpu",
  "--use-webgpu-adapter=swiftshader",
  "--disable-gpu-watchdog", // a software adapter takes longer than it allows
  // No name or address but the page's resolves, and no proxy stands in for one.
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  "--no-proxy-server",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-extensions",
  "--disable-crash-reporter",
  "--no-first-run",
  "--password-store=basic",
  "--remote-debugging-pipe", // so that it ends with this process, however that ends
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []), // as root it does not start otherwise
];
const TYPES = { ".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm" };
const POLICY = "default-src 'self' 'unsafe-eval' blob: data:";

/** `build` is the file of onnxruntime-web's `dist` that the page loads. */
export async function inChromium(folder, program, build) {
  const secret = randomUUID(); // other users of this machine can reach the port
  const dist = join(folder, "node_modules/onnxruntime-web/dist");
  let waiting; // the page's last request, which is answered with the next thing to do
  let deliver;
  let onGone;
  const nextReply = () => new Promise((resolve) => (deliver = resolve));

  const server = createServer({ requestTimeout: 0 }, async (request, response) => {
    const url = new URL(request.url, "http://127.0.0.1");
    const [, given, kind, name = ""] = url.pathname.split("/");
    const sendFile = (path) => {
      if (!existsSync(path)) return response.writeHead(404).end();
      response.writeHead(200, { "Content-Type": TYPES[extname(path)] ?? "application/octet-stream" });
      pipeline(createReadStream(path), response, () => {});
    };
    if (given !== secret) return response.writeHead(404).end();
    if (kind === "dist") return sendFile(join(dist, basename(name)));
    if (kind === "own") return sendFile(join(import.meta.dirname, basename(name)));
    if (kind === "file") return sendFile(url.searchParams.get("path"));
    if (kind === "reply") {
      const reply = await buffer(request);
      waiting = response;
      return deliver(reply);
    }
    if (kind === "alive") {
      // The page never ends this request, so its end means that the tab has crashed.
      onGone = () => deliver(message({ died: "a crash of the tab" }));
      const own = onGone;
      response.on("close", () => own === onGone && own());
      return response.writeHead(200).flushHeaders();
    }
    response.writeHead(200, { "Content-Type": "text/html", "Content-Security-Policy": POLICY });
    response.end(`<script src="dist/${build}"></script><script type="module" src="own/page.mjs"></script>`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const ready = nextReply();
  const page = `http://127.0.0.1:${server.address().port}/${secret}/`;
  const profile = `--user-data-dir=${join(process.cwd(), "profile")}`;
  const stdio = ["ignore", "ignore", "pipe", "pipe", "pipe"];
  const browser = spawn(program, [...FLAGS, profile, page], { stdio });
  let lastWords = "";
  browser.stderr.on("data", (text) => (lastWords = (lastWords + text).slice(-400)));
  browser.on("error", (error) => deliver(message({ absent: error.message })));
  browser.on("exit", (status, signal) => {
    const absent = `Chromium ended as it started: ${lastWords.trim()}`;
    deliver(message(waiting ? { died: signal ?? `exit status ${status}` } : { absent }));
  });

  return {
    ready: await ready,
    async answer(request) {
      const replied = nextReply();
      waiting.end(request);
      const reply = await replied;
      if (!readMessage(reply)[0].restart) return reply;
      // The page loads itself again, which is much quicker than another Chromium.
      const [header, tensors] = readMessage(reply);
      const reloaded = nextReply();
      onGone = null;
      waiting.writeHead(205).end();
      const restart = !readMessage(await reloaded)[0].provider;
      return message({ ...header, restart }, [tensors]);
    },
  };
}
