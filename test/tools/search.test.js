import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { offerTools } from "../../dist/code/offer.js";

const toolsOf = (descriptions) =>
  Object.fromEntries(
    Object.entries(descriptions).map(([name, description]) => [name, { description, run() {} }]),
  );

describe("searchTools", () => {
  const tools = toolsOf({
    listOrders: "A customer's orders",
    "refund-order": "Pays an order back",
    search: "Looks through the help pages",
    search_customers: "Finds people by name",
    stock: "查询库存数量",
    weather: "Погода на завтра",
  });
  const runtime = createRuntime({ tools });
  const searchTools = (...args) => runtime.searchTools(...args);

  for (const [query, first] of [
    ["list orders", "listOrders"],
    ["ListOrders", "listOrders"],
    ["refunding", "refund_order"],
    ["refnud", "refund_order"],
    ["search for a customer", "search_customers"],
    ["库存", "stock"],
    ["погода", "weather"],
  ]) {
    it(`puts ${first} first for "${query}"`, () =>
      assert.equal(searchTools(query).names[0], first));
  }

  it("gives only the tools that a query of names has, with their declarations", () => {
    const { names, declarations } = searchTools("tools.weather, refund_order");
    assert.deepEqual(names, ["weather", "refund_order"]);
    assert.match(declarations, /weather\(input.*refund_order\(input/s);
  });

  it("says when nothing matches, and refuses a query or a limit that is out of range", () => {
    for (const query of ["", "the", "zzzzzzzz"]) {
      assert.match(searchTools(query).declarations, /No tool matches/);
    }
    assert.throws(() => searchTools("a".repeat(1001)), RangeError);
    assert.throws(() => searchTools("a", { limit: 0 }), RangeError);
    assert.throws(() => searchTools(["a"]), TypeError);
  });

  it("sees a set of tools as it now is, and never another set's", () => {
    const own = toolsOf({ a: "apples" });
    assert.deepEqual(searchTools("apples", { tools: own }).names, ["a"]);
    own.a.description = "pears";
    assert.deepEqual(searchTools("apples", { tools: own }).names, []);
    assert.deepEqual(searchTools("refund", { tools: own }).names, []);
  });

  it("declares only as many as fit, and names the rest", () => {
    const long = toolsOf(
      Object.fromEntries([1, 2, 3, 4, 5].map((n) => [`t${n}`, "word ".repeat(1400)])),
    );
    const { names, declarations } = searchTools("word", { tools: long });
    assert.deepEqual([names.length, declarations.match(/\(input/g).length], [5, 2]);
    assert.match(declarations, /These match too.*: t\d, t\d, t\d\n$/);
  });
});

describe("the description of a code tool", () => {
  for (const [shape, nameOf] of Object.entries({
    "no prefix": (n) => `tool${n}`,
    "a prefix each": (n) => `group${n}__tool`,
    "very long names": (n) => `${"g".repeat(9000)}${n % 50}__${"t".repeat(9000)}${n}`,
  })) {
    it(`stays under 6,000 characters for tools with ${shape}`, () => {
      const tools = toolsOf(
        Object.fromEntries(Array.from({ length: 600 }, (_, n) => [nameOf(n), ""])),
      );
      const { description, search } = offerTools(tools);
      assert.ok(search && description.length <= 6000, `${description.length}`);
    });
  }

  it("declares a few tools, and offers no search", () => {
    const { description, search } = offerTools(toolsOf({ a: "Does a" }));
    assert.deepEqual([/ a\(input/.test(description), search], [true, undefined]);
  });
});
