// Node's `fetch` gives up after 300 s without headers, or between two pieces of a body.

interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
}

/** Where Node's `fetch` keeps the process's dispatcher, which holds its proxy and TLS settings. */
const GLOBAL_DISPATCHER = Symbol.for(
  `undici.globalDispatcher.${Number.parseInt(process.versions.undici ?? "") >= 8 ? 2 : 1}`,
);

const dispatcher: Dispatcher = {
  dispatch(options, handler) {
    const shared: Dispatcher = Reflect.get(globalThis, GLOBAL_DISPATCHER);
    return shared.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  },
};

export function untimedFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const untimed: object = { dispatcher };
  return fetch(url, { ...init, ...untimed });
}
