// The built-ins that read the system's clock for themselves.
import { setPrototypeOf } from "../../guest/intrinsics.js";

const NativeProxy = Proxy;
const { apply, construct, defineProperty, get, getOwnPropertyDescriptor } = Reflect;

/** A proxy keeps a function's name and length. Its handler must not inherit the program's traps. */
function intercept<Target extends Function>(target: Target, traps: ProxyHandler<Target>): Target {
  return new NativeProxy(target, setPrototypeOf(traps, null));
}

export function replaceClocks(now: () => number): void {
  const NativeDate = Date;
  const toText = get(Date.prototype, "toString");
  Date.now = intercept(get(Date, "now"), { apply: now });
  globalThis.Date = intercept(NativeDate, {
    apply: () => apply(toText, new NativeDate(now()), []),
    construct: (target, args, newTarget): object =>
      construct(target, args.length === 0 ? [now()] : args, newTarget),
  });
  NativeDate.prototype.constructor = Date;

  const withDefaultTime = <Format extends Function>(format: Format) =>
    intercept(format, {
      apply: (target, self, args) =>
        apply(target, self, args.length === 0 || args[0] === undefined ? [now()] : args),
    });
  const { prototype } = Intl.DateTimeFormat;
  prototype.formatToParts = withDefaultTime(get(prototype, "formatToParts"));
  // `format` is a getter, which gives each formatter's own bound function.
  const getBound: Function = get(Object(getOwnPropertyDescriptor(prototype, "format")), "get");
  const wrapped = new WeakMap<Function, Function>();
  const [recall, remember] = [wrapped.get.bind(wrapped), wrapped.set.bind(wrapped)];
  defineProperty(prototype, "format", {
    get() {
      const bound: Function = apply(getBound, this, []);
      if (!recall(bound)) remember(bound, withDefaultTime(bound));
      return recall(bound);
    },
  });
}
