// Finds, starts and ends the programs that the tests need.

import { type ChildProcess, spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import path from "node:path";
import { createInterface } from "node:readline";

export const REPOSITORY = path.resolve(import.meta.dirname, "../..");

/** The script of the reference MCP server. */
export const EVERYTHING_SERVER = path.join(
  REPOSITORY,
  "e2e/node_modules/@modelcontextprotocol/server-everything/dist/index.js",
);

/** The first of these programs that is installed. */
export function installed(...names: string[]): string {
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), "/usr/sbin"];
  const found = names.flatMap((name) => folders.map((folder) => path.resolve(folder, name))).find(existsSync);
  if (!found) throw new Error(`Install ${names[0]}, and put it on PATH.`);
  return found;
}

export function chromium(): string {
  const onMac = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
  return process.env.CHROMIUM ?? installed("chromium", "chromium-browser", "google-chrome", onMac);
}

export function firefox(): string {
  return process.env.FIREFOX ?? installed("firefox-esr", "firefox", "/Applications/Firefox.app/Contents/MacOS/firefox");
}

/** Something that the build makes, at the path in this variable or else at its usual one. */
export function built(variable: string, usual: string): string {
  const file = path.resolve(REPOSITORY, process.env[variable] ?? usual);
  if (!existsSync(file)) throw new Error(`There is no ${file}. Run \`make test-browser\`, or set ${variable}.`);
  return file;
}

/** A process of the tests' own. */
export class Program {
  /** Its error output so far. */
  log = "";
  readonly #child: ChildProcess;
  readonly #ended: Promise<unknown>;

  constructor(file: string, args: string[], options: SpawnOptions = {}) {
    this.#child = spawn(file, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
    this.#child.stderr?.on("data", (data: Buffer) => (this.log += data.toString()));
    this.#ended = once(this.#child, "exit");
  }

  async firstLine(): Promise<string> {
    for await (const line of createInterface(this.#child.stdout!)) return line;
    await this.#ended;
    throw new Error(`${this.#child.spawnfile} printed nothing:\n${this.log}`);
  }

  async end(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    this.#child.kill(signal);
    await this.#ended;
  }
}

/** For a program that has to be told its port in advance. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
