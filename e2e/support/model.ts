// The scripted model of backend/testkit, and shorthands for its scripts.

import { built, Program } from "./programs.ts";

export interface Call {
  name: string;
  arguments: object | string;
}

/** One reply. backend/testkit/src/script.rs describes each field. */
export interface Step {
  text?: string;
  reasoning?: string;
  calls?: Call[];
  chunk?: number;
  delay_ms?: number;
  gate?: string;
  pause?: string;
  fail?: { status: number; times: number };
}

export interface Request {
  agent: string;
  turn: number;
  system: string;
  model: string;
  messages: { role: string; text: string; images: number }[];
}

export const call = (name: string, args: object): Call => ({ name, arguments: args });
export const bash = (command: string) => call("bash", { command });
export const unsandboxed = (command: string) => call("bash", { command, unsandboxed: true });
export const background = (command: string) => call("bash", { command, run_in_background: true });
export const write = (file_path: string, content: string) => call("write_file", { file_path, content });
export const read = (file_path: string) => call("read_file", { file_path });
/** Delegates to the script's agent `brief`, whose card and tab are called `description`. */
export const task = (description: string, brief = description) => call("task", { description, prompt: brief });

export class Model {
  private constructor(
    readonly url: string,
    private readonly program: Program,
  ) {}

  static async start(): Promise<Model> {
    const program = new Program(built("BRAID_SCRIPTED_MODEL", "target/release/examples/scripted-model"), []);
    return new Model(await program.firstLine(), program);
  }

  /** Sets the replies of each agent, named by a part of its first message. */
  async script(agents: Record<string, Step[]>, options: object = {}): Promise<void> {
    const scripts = Object.entries(agents).map(([when, steps]) => ({ when, steps }));
    await this.#control("PUT", "script", { agents: scripts, ...options });
  }

  async reached(gate: string, count = 1): Promise<void> {
    await this.#control("GET", `reached/${gate}?count=${count}`);
  }

  async release(gate: string): Promise<void> {
    await this.#control("POST", `release/${gate}`);
  }

  async requests(agent: string): Promise<Request[]> {
    const all = (await (await this.#control("GET", "requests")).json()) as Request[];
    return all.filter((request) => request.agent === agent);
  }

  /** What an agent had been sent, since its previous reply, when it was last called. */
  async lastHeard(agent: string): Promise<string[]> {
    const messages = (await this.requests(agent)).at(-1)?.messages ?? [];
    return messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1).map(({ text }) => text);
  }

  /** The requests that a real provider would have refused, or that the script did not expect. */
  async violations(): Promise<string[]> {
    return ((await (await this.#control("GET", "report")).json()) as { violations: string[] }).violations;
  }

  end(): Promise<void> {
    return this.program.end();
  }

  async #control(method: string, route: string, body?: object): Promise<Response> {
    const headers = { "content-type": "application/json" };
    const response = await fetch(new URL(`/control/${route}`, this.url), {
      method,
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`The scripted model refused ${route}: ${await response.text()}`);
    return response;
  }
}
