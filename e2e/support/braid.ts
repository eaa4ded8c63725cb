// The real binary, with a home, a workspace and a data folder of its own.

import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import { built, Program } from "./programs.ts";

export const TOKEN = "token-of-the-browser-tests";

export class Braid {
  readonly folder = mkdtempSync(path.join(tmpdir(), "braid-e2e-"));
  /** The link that it printed. */
  link = "";
  /** What its servers have logged. */
  log = "";
  /** Its environment, which a test may change before it serves. */
  readonly env = { PATH: process.env.PATH, HOME: path.join(this.folder, "home"), BRAID_TOKEN: TOKEN };
  readonly #binary = built("BRAID_BIN", "target/release/braid");
  readonly #options;
  #server?: Program;
  #flags: string[] = [];

  constructor(private readonly modelUrl: string) {
    const cwd = path.join(this.folder, "work");
    [this.env.HOME, cwd].forEach((folder) => mkdirSync(folder));
    this.#options = { cwd, env: this.env };
  }

  get origin(): string {
    return new URL(this.link).origin;
  }

  /** Serves with the scripted model. */
  serve(...flags: string[]): Promise<void> {
    return this.serveWithoutModel("--model", "openai-compatible/scripted", "--base-url", this.modelUrl, ...flags);
  }

  serveWithoutModel(...flags: string[]): Promise<void> {
    this.#flags = flags;
    return this.restart();
  }

  /** Serves again as before, on the same port. */
  async restart(): Promise<void> {
    const port = this.link ? new URL(this.link).port : "0";
    this.#server = new Program(this.#binary, ["serve", "--no-open", "--port", port, ...this.#flags], this.#options);
    this.link = await this.#server.firstLine();
  }

  async end(signal?: NodeJS.Signals): Promise<void> {
    await this.#server?.end(signal);
    this.log += this.#server?.log ?? "";
    this.#server = undefined;
  }

  async command(...args: string[]): Promise<string> {
    return (await promisify(execFile)(this.#binary, args, this.#options)).stdout.trim();
  }

  async api<T>(route: string, body?: object): Promise<T> {
    const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
    const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
    const response = await fetch(`${this.origin}/api/${route}`, options);
    const text = await response.text();
    if (!response.ok) throw new Error(`${route} answered ${response.status}: ${text}`);
    return JSON.parse(text || "null") as T;
  }

  /** Starts a session without the page, and gives its id. */
  async begin(text: string, options: object = {}): Promise<string> {
    const { id } = await this.api<{ id: string }>("sessions", options);
    await this.api(`sessions/${id}/messages`, { text });
    return id;
  }

  /** A workspace file's text, if it exists. */
  file(name: string): string | undefined {
    const file = path.join(this.#options.cwd, name);
    return existsSync(file) ? readFileSync(file, "utf8") : undefined;
  }

  /** Writes a file, relative to the workspace, and gives its whole path. */
  put(name: string, content: string): string {
    const file = path.join(this.#options.cwd, name);
    mkdirSync(path.dirname(file), { recursive: true });
    if (existsSync(file)) this.#waitForFileClock();
    writeFileSync(file, content);
    return file;
  }

  /** Files are dated by a clock that lags by up to a tick, so an edit right after a step could seem to precede it. */
  #waitForFileClock(): void {
    const probe = path.join(this.folder, "clock");
    const now = Date.now();
    do writeFileSync(probe, "tick");
    while (Math.floor(statSync(probe).ctimeMs) <= now);
  }

  /** Makes the workspace a repository, with all that it holds in one commit. */
  commitAll(): void {
    this.shell("git init -q; git add .; git -c user.name=T -c user.email=t@example.test commit -qm Start");
  }

  /** Runs a script in the workspace, as the user, and gives its output. */
  shell(script: string): string {
    return execFileSync("sh", ["-ec", script], { ...this.#options, encoding: "utf8" });
  }

  /** Saves a file as many editors do, by renaming a new one over it. */
  replace(name: string, content: string): void {
    renameSync(this.put(`${name}.new`, content), path.join(this.#options.cwd, name));
  }

  async remove(): Promise<void> {
    await this.end();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
