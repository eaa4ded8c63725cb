// A batch of support tickets, and the rows of its table.

import type { Locator } from "@playwright/test";
import type { Step } from "./model.ts";
import type { Workbench } from "./workbench.ts";

export const ticket = (number: number) => `t${number}.txt`;

/** A ticket's result. */
export const refund = (product: string, refund: number): Step => ({ text: JSON.stringify({ product, refund }) });

/** The arguments of a batch whose briefs are "Read t1.txt" and so on. */
export const refundBatch = (count: number) => ({
  description: "Extract refunds",
  prompt: "Read {item}",
  items: Array.from({ length: count }, (_, at) => ticket(at + 1)),
  result_schema: {
    type: "object",
    properties: { product: { type: "string" }, refund: { type: "number" } },
    required: ["product", "refund"],
  },
  output_file: "refunds.csv",
});

/** The rows that are mounted, without the headings. */
export const rowsOf = (ui: Workbench) => ui.panel.getByRole("rowgroup").getByRole("row");

export const row = (ui: Workbench, number: number) =>
  rowsOf(ui).filter({ has: ui.page.getByRole("rowheader").getByText(ticket(number), { exact: true }) });

export const cellsOf = (row: Locator) => row.getByRole("cell").allTextContents();
