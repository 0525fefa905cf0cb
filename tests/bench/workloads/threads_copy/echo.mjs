import { Worker, isMainThread, parentPort } from "node:worker_threads";

function makePayload(shape) {
  if (shape === "string") return "x".repeat(1000000);
  const numbers = Array.from({ length: 10000 }, (_, index) => index + 1);
  return shape === "list" ? numbers : Object.fromEntries(numbers.map((number) => [`key${number}`, number]));
}

function measure(trips, shape) {
  const payload = makePayload(shape);
  const worker = new Worker(new URL(import.meta.url));
  let started, sent = 0, received = 0, total = 0;
  const send = () => sent++ < trips && worker.postMessage(payload);

  worker.once("message", () => {
    started = performance.now(); // the worker's start is slow, and is no part of copying
    send();
    send(); // two on their way, as in echo.lua
    worker.on("message", (value) => {
      total += shape === "keyed" ? value.key10000 : value.length;
      if (++received < trips) return send();
      console.log(`@copying ${(performance.now() - started) / 1000}\n${total}`);
      worker.terminate();
    });
  });
}

if (isMainThread) {
  measure(Number(process.argv[2]), process.argv[3]);
} else {
  parentPort.on("message", (value) => parentPort.postMessage(value));
  parentPort.postMessage("ready");
}
