// The line to `nonstick dev`, which does all the talking to the server.

import { parse } from "./json.js";

const RETRY_MS = 1000;
const LOST = { message: "The console has lost nonstick dev." };

const listeners = new Map();
const waiting = new Map();
let socket;
let lastId = 0;

/** Besides what `nonstick dev` sends, there is "closed". */
export function on(type, listener) {
  listeners.set(type, [...(listeners.get(type) ?? []), listener]);
}

/** A promise of the result, with the command's `id`. `onEvent` hears what happens on the way. */
export function command(name, params = {}, onEvent = () => {}) {
  const id = ++lastId;
  const outcome = new Promise((resolve, reject) => {
    if (socket.readyState !== WebSocket.OPEN) return reject(LOST);
    waiting.set(id, { resolve, reject, onEvent });
    socket.send(JSON.stringify({ id, name, params }));
  });
  return Object.assign(outcome, { id });
}

function receive(event) {
  const sender = waiting.get(event.command);
  if (event.type === "outcome") {
    waiting.delete(event.command);
    if (event.error) sender.reject(event.error);
    else sender.resolve(withStructure(event.result));
  } else if (sender) {
    sender.onEvent(event);
  } else {
    for (const listener of listeners.get(event.type) ?? []) listener(event);
  }
}

/** Structured content that only repeats the text is not sent. It is parsed when it is wanted. */
function withStructure(sent) {
  if (!sent?.isTextStructured) return sent;
  const { isTextStructured, ...result } = sent;
  let structured;
  const get = () => (structured ??= parse(result.content[0].text));
  return Object.defineProperty(result, "structuredContent", { get, enumerable: true });
}

export function connect() {
  socket = new WebSocket(`ws://${location.host}/_console/socket`);
  socket.onmessage = ({ data }) => receive(parse(data));
  socket.onclose = () => {
    for (const id of waiting.keys()) receive({ type: "outcome", command: id, error: LOST });
    receive({ type: "closed" });
    setTimeout(connect, RETRY_MS);
  };
}
