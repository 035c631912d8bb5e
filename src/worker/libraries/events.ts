import type { WebLibrary } from "../guest/web.js";
import { AbortController, AbortSignal } from "./events/abort.js";
import { EventTarget } from "./events/event-target.js";
import { Event } from "./events/event.js";
import { setHost } from "./events/host.js";

export default ((host) => {
  setHost(host);
  return { AbortController, AbortSignal, Event, EventTarget };
}) satisfies WebLibrary;
