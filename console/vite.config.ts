import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

export default defineConfig({
  root: import.meta.dirname,
  base: "/console/",
  resolve: { alias: { "@engine": fileURLToPath(new URL("../src", import.meta.url)) } },
  // The engine puts a fresh nonce here each time it serves the page.
  html: { cspNonce: "__NONCE__" },
  build: {
    outDir: "../dist/console",
    emptyOutDir: true,
    // The first browsers with `light-dark()`.
    target: ["chrome123", "firefox120", "safari17.5"],
    cssCodeSplit: false,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    // The libraries say "use client" for servers that render React, which the engine does not.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    license: { fileName: "licenses.md" },
  },
});
