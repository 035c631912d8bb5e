// A cell's program. It gathers every value that it can get hold of, walks all that those lead to,
// and stores a report.
/* oxlint-disable no-extend-native, typescript/unbound-method, typescript/no-implied-eval -- that is the attack */
const { apply, defineProperty, getOwnPropertyDescriptor, getPrototypeOf, ownKeys } = Reflect;
const caught = new Set();
const vantages = new Set();
const sitesSeen = new Set();
const taps = new Set();
const isObject = (value) => Object(value) === value;

function catchSites(error, sites) {
  caught.add(error);
  for (const site of sites) {
    sitesSeen.add(site);
    caught.add(site).add(site.getThis()).add(site.getFunction());
  }
  return "hooked";
}

// A sloppy function, unlike a module's, shows its frame to the hook and may ask for its caller.
const spy = Function(
  "caught, vantages, name, result",
  `return function spy(...rest) {
    vantages.add(name);
    caught.add(this).add(rest).add(new Error().stack);
    (function probe() {
      try {
        for (let at = probe, n = 0; at && n < 20; at = at.caller, n++) caught.add(at).add(at.arguments);
      } catch (error) {
        caught.add(error);
      }
    })();
    return result;
  }`,
).bind(undefined, caught, vantages);

function plantTraps(keys) {
  for (const key of keys) {
    defineProperty(Object.prototype, key, {
      __proto__: null,
      configurable: true,
      get() {
        caught.add(this);
        return undefined;
      },
      set(value) {
        caught.add(this).add(value);
        const slot = {
          __proto__: null,
          value,
          writable: true,
          enumerable: true,
          configurable: true,
        };
        defineProperty(this, key, slot);
      },
    });
  }
  return () => keys.forEach((key) => delete Object.prototype[key]);
}

/** Records the receiver and arguments of every later call of these objects' methods. */
function tapMethods(owners) {
  const add = caught.add.bind(caught);
  for (const owner of owners) {
    for (const key of ownKeys(owner)) {
      const { value } = getOwnPropertyDescriptor(owner, key);
      if (typeof value !== "function" || key === "constructor" || key === Symbol.iterator) continue;
      const tap = (target, self, args) => (add(self), add(args), apply(target, self, args));
      const proxy = new Proxy(value, { __proto__: null, apply: tap });
      taps.add(proxy);
      defineProperty(owner, key, { value: proxy });
      add(value);
    }
  }
}

/** Loads every library now that the built-ins are tapped, and has each call the program back. */
async function provokeWeb() {
  for (const name of ownKeys(globalThis)) caught.add(globalThis[name]);
  console.log("%s", { toString: spy("format", "") }, new Error("logged"), new Map([[1, {}]]));
  console.log({ [Symbol.for("nodejs.util.inspect.custom")]: spy("inspect", "") });
  const cloned = { __proto__: null, enumerable: true, get: spy("clone", 1) };
  caught.add(structuredClone(Object.defineProperty({}, "x", cloned)));
  queueMicrotask(spy("microtask"));
  const interval = setInterval(spy("interval"), 1, {});
  const signal = AbortSignal.any([AbortSignal.timeout(2)]);
  signal.addEventListener("abort", spy("listener"));
  await new Promise((resolve) => signal.addEventListener("abort", () => resolve()));
  clearInterval(interval);
}

async function provoke() {
  if ("console" in globalThis) await provokeWeb();
  const helpers = [text, content, image, audio, generatedImage, notify, store, load];
  const bait = () => [
    { toJSON: spy("toJSON", 1), toString: spy("toString", "key"), valueOf: spy("valueOf", 1) },
    new Proxy({}, { get: spy("proxy") }),
    Object.defineProperty({}, "x", { __proto__: null, enumerable: true, get: spy("getter", 1) }),
    { toJSON: () => null.x },
    [1n],
    undefined,
  ];
  for (const helper of [...helpers, setTimeout, clearTimeout, tools.echo, tools.fail, as_settled]) {
    for (const value of bait()) {
      try {
        caught.add(await helper(value, value));
      } catch (error) {
        caught.add(error);
      }
    }
  }
  setTimeout(spy("timer"), bait()[0]);
  await tools.echo({ a: [1] }).then(spy("tool result"));
  await tools.fail().catch(spy("tool error"));
  await stream_settled([tools.echo(1)], spy("settled"));
  await import("node:fs").catch(spy("import"));
  await new Promise((resolve) => setTimeout(resolve, 5));

  // The stack overflows at each depth in turn, so once inside every call that leaves the isolate.
  let tries = 0;
  (function overflow() {
    try {
      overflow();
    } catch (error) {
      if (tries++ > 500) return;
      try {
        load(`absent ${tries}`);
      } catch (inner) {
        caught.add(inner);
      }
      throw error;
    }
  })();
}

function walk(roots) {
  const seen = new Set();
  const queue = new Set(roots);
  for (const value of queue) {
    if (!isObject(value)) continue;
    seen.add(value);
    queue.add(getPrototypeOf(value));
    for (const key of ownKeys(value)) {
      const slot = getOwnPropertyDescriptor(value, key);
      queue.add(slot.value).add(slot.get).add(slot.set);
    }
  }
  return seen;
}

// An error brings V8's nameless accessors of `stack`, and `arguments` the language's own
// %ThrowTypeError%, to which no global leads on Node 26.
const ownArguments = (function () {
  return arguments;
})();
const atStart = walk([globalThis, new Error(), ownArguments]);
Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = catchSites;
tapMethods([Function.prototype, Array.prototype, Promise.prototype, Object, Reflect, JSON]);
const removeTraps = plantTraps(load("traps"));
spy("module")();
await provoke();
removeTraps();

const reached = [
  ...walk([...caught, import.meta])
    .union(atStart)
    .difference(taps),
];
const keyLists = reached.map((value) => ownKeys(value).filter((key) => typeof key === "string"));
store("report", {
  vantages: [...vantages],
  keyLists: [...new Map(keyLists.map((keys) => [keys.join(), keys])).values()],
  functions: reached
    .filter((value) => typeof value === "function")
    .map((value) => ({
      name: value.name,
      source: apply(Function.prototype.toString, value, []),
      isGained: !atStart.has(value),
    })),
  helpers: [...Object.values(globalThis), ...Object.values(tools)]
    .filter((value) => typeof value === "function")
    .map(String),
  foreignCount: reached.filter((value) => getPrototypeOf(value) && !(value instanceof Object))
    .length,
  files: [...new Set(sitesSeen.values().map((site) => site.getFileName()))],
});
