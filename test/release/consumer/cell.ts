import "sealrun/cell";

text("typed");
// @ts-expect-error A cell has no console.
console.log("untyped");
