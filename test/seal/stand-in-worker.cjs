// Goes in front of dist/worker/main.cjs in a copy of the package. Each worker is forked and confined
// as usual, but runs nothing: it answers its cell with the messages in plan.json, beside it.
{
  const addon = require("node-gyp-build")(`${__dirname}/../..`);
  const { FromWorker } = require(`${__dirname}/../contract/from-worker.js`);
  const plan = require(`${__dirname}/plan.json`);
  const { awaitStart } = addon;
  addon.awaitStart = () => {
    awaitStart(-1);
    // They leave in one write, so the runtime has every message before it can kill this process.
    for (const [kind, number = 0, text = ""] of plan) addon.queue(kind, number, text);
    addon.exitWith(FromWorker.released, "");
  };
}
