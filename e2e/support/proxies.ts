// What can stand between the browser and Braid: a real nginx, or a line that the test can cut.

import { expect } from "@playwright/test";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { userInfo } from "node:os";
import path from "node:path";
import { installed, Program } from "./programs.ts";

/** Runs nginx with `servers` in its `http` block, and nothing else changed but where it keeps its files. */
export async function nginx(folder: string, port: number, servers: string): Promise<Program> {
  const prefix = path.join(folder, "nginx");
  mkdirSync(prefix);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const types = "text/html html; text/css css; text/javascript js; application/wasm wasm; image/svg+xml svg;";
  const user = process.getuid?.() === 0 ? `user ${userInfo().username};` : "";
  const http = `access_log off; ${temporary.join(" ")} types { ${types} }\n${servers}`;
  writeFileSync(path.join(prefix, "nginx.conf"), `daemon off; ${user} pid nginx.pid; events {}\nhttp { ${http} }`);
  const program = new Program(installed("nginx"), ["-p", prefix, "-c", "nginx.conf", "-e", "stderr"]);
  const state = async () => {
    const socket = connect(port, "127.0.0.1");
    return once(socket, "connect")
      .then(() => "listening")
      .catch(() => program.log)
      .finally(() => socket.destroy());
  };
  await expect.poll(state).toBe("listening");
  return program;
}

/** Passes connections on to a port of this machine, unless it is cut. */
export class Line {
  target = 0;
  #cut = false;
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer((near) => {
    if (this.#cut) return void near.destroy();
    const far = connect(this.target, "127.0.0.1");
    for (const socket of [near, far]) this.#sockets.add(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });

  /** Starts listening, and gives its origin. */
  async open(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  cut(): void {
    this.#cut = true;
    this.#sockets.forEach((socket) => socket.destroy());
  }

  mend(): void {
    this.#cut = false;
  }

  end(): void {
    this.cut();
    this.#server.close();
  }
}
