// Imported before anything else, since an older Node cannot even parse the rest.
if (Number.parseInt(process.versions.node, 10) < 24) {
  console.error(`sealrun needs Node 24 or later, and this is Node ${process.versions.node}.`);
  process.exit(1);
}
