// @ts-check
// Starts the WebAssembly module. Its hashed names are in the page's preload links.

/** @type {(id: string) => string} */
const address = (id) => /** @type {HTMLLinkElement} */ (document.getElementById(id)).href;

try {
  /** @type {{ default: (options: { module_or_path: string }) => Promise<unknown> }} */
  const glue = await import(address("glue"));
  await glue.default({ module_or_path: address("wasm") });
} catch (error) {
  document.body.textContent = `Braid could not start (${String(error)}). Reload the page.`;
  throw error;
}

export {};
