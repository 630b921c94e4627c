// Puts into the package what tsc does not make.

import { copyFileSync, existsSync } from "node:fs";

const wasm = "target/wasm32-unknown-unknown/release/quorate_web.wasm";
if (!existsSync(wasm)) {
  console.error(`${wasm} is missing: run \`npm run build:wasm\` first`);
  process.exit(1);
}
copyFileSync(wasm, "dist/quorate.wasm");
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(`../../${licence}`, licence);
