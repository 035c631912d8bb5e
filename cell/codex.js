// oxlint-disable unicorn/no-empty-file
// Only types live here. This file lets a program say `import "sealrun/cell/codex"` and still be bundled.
