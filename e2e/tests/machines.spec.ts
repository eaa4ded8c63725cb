// What a card says of a sub-agent on another machine.

import { chmodSync, symlinkSync } from "node:fs";
import path from "node:path";
import { audit } from "../support/audit.ts";
import type { Braid } from "../support/braid.ts";
import { bash, task } from "../support/model.ts";
import { built } from "../support/programs.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

/** Stands for `ssh`: once the file `answer` is there, it fails with those words or else runs the command here. */
const SSH = `#!/bin/sh
answer=$(dirname "$0")/answer
until [ -e "$answer" ]; do sleep 0.05; done
if [ -s "$answer" ]; then cat "$answer" >&2; exit 255; fi
for command; do :; done
exec sh -c "$command"
`;

function addMachine(braid: Braid): void {
  const ssh = braid.put("../bin/ssh", SSH);
  chmodSync(ssh, 0o755);
  symlinkSync(built("BRAID_BIN", "target/release/braid"), path.join(path.dirname(ssh), "braid"));
  braid.env.PATH = `${path.dirname(ssh)}:${braid.env.PATH}`;
  const config = 'sub_agent_machine = "builder"\n[machines.builder]\nkind = "ssh"\nhost = "me@build.test"';
  braid.put("../home/.config/braid/config.toml", config);
}

test("a card says where its sub-agent works, and why it cannot yet", async ({ model, braid, ui }) => {
  addMachine(braid);
  await model.script({
    Delegate: [{ calls: [task("Build", "Go there")] }, { text: "Merged." }],
    "Go there": [{ calls: [bash("echo built > out.txt")] }, { text: "Built." }],
  });
  await begin(braid, ui, "Delegate");
  await expect(ui.card("Build")).toContainText("Starting on builder…");

  braid.replace("../bin/answer", "Connection refused");
  await expect(ui.card("Build")).toContainText("The machine builder cannot be used");
  braid.replace("../bin/answer", "");
  await button(ui.page, "Continue").click();
  await ui.expectAnswer("Merged.");
  await expect(ui.card("Build").getByText("on builder")).toHaveAttribute("title", "me@build.test");
  expect(braid.file("out.txt")).toBe("built\n");
  await audit(ui.page, "a sub-agent on another machine");
});
