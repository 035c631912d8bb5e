// Codex's command line, built from parts whose meaning is known.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { readCodexArguments } from "../../dist/codex/config/arguments.js";

const spellings = (long, short, value) =>
  fc.constantFrom(
    [`--${long}`, value],
    [`--${long}=${value}`],
    ...(short ? [[`-${short}`, value], [`-${short}${value}`], [`-${short}=${value}`]] : []),
  );

const setting = (texts, isRefused) =>
  texts.chain((override) =>
    spellings("config", "c", override).map((args) => ({ args, override, isRefused })),
  );

const feature = (flag, name, isRefused) =>
  spellings(flag, undefined, name).map((args) => {
    return { args, override: `features.${name}=${flag === "enable"}`, isRefused };
  });

const harmless = fc.oneof(
  setting(fc.string().map((value) => `model=${value}`)),
  setting(fc.constant("features.code_mode=true")),
  feature("enable", "code_mode_host"),
  feature("disable", "apps"),
  fc
    .constantFrom("cloud", "logout", "--remote", "-c", "--")
    .chain((value) => spellings("model", "m", value).map((args) => ({ args }))),
  fc.constantFrom("exec", "--json", "a prompt", "-").map((word) => ({ args: [word] })),
);
const forbidden = fc.oneof(
  setting(fc.constantFrom("features.code_mode=false", " features = {code_mode_host=false}"), true),
  feature("disable", "code_mode_only", true),
  spellings("code-mode-host", undefined, "x").map((args) => ({ args, isRefused: true })),
);
const parts = fc.array(fc.oneof({ arbitrary: harmless, weight: 8 }, forbidden), { maxLength: 6 });
const argsOf = (list) => list.flatMap(({ args }) => args);

export const codexArguments = fc.property(parts, parts, (options, quoted) => {
  const tail = quoted.length > 0 ? ["--", ...argsOf(quoted)] : [];
  const read = () => readCodexArguments([...argsOf(options), ...tail]);
  if (options.some(({ isRefused }) => isRefused)) {
    assert.throws(read, { code: "invalid_settings" });
    return;
  }
  const { overrides, rest } = read();
  assert.deepEqual(
    overrides,
    options.flatMap(({ override }) => override ?? []),
  );
  assert.deepEqual(rest, [...argsOf(options.filter(({ override }) => !override)), ...tail]);
});
