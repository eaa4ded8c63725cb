// Small documents, made as the tests need them.

import { execFileSync } from "node:child_process";
import path from "node:path";
import type { Braid } from "./braid.ts";

/** A PDF with one line on each page. */
export function pdf(...lines: string[]): string {
  const font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>";
  const kids = lines.map((_, at) => `${3 + 2 * at} 0 R`).join(" ");
  const pages = lines.flatMap((line, at) => {
    const operators = `BT /F 18 Tf 20 100 Td (${line}) Tj ET`;
    return [
      `<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 150]/Contents ${4 + 2 * at} 0 R${font}>>`,
      `<</Length ${operators.length}>>\nstream\n${operators}\nendstream`,
    ];
  });
  const objects = ["<</Type/Catalog/Pages 2 0 R>>", `<</Type/Pages/Kids[${kids}]/Count ${lines.length}>>`, ...pages];
  let [file, table] = ["%PDF-1.4\n", `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`];
  for (const [at, object] of objects.entries()) {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${at + 1} 0 obj\n${object}\nendobj\n`;
  }
  return `${file}${table}trailer\n<</Root 1 0 R/Size ${objects.length + 1}>>\nstartxref\n${file.length}\n%%EOF\n`;
}

/** Writes a workbook with one cell on each sheet beside the workspace, and gives its whole path. */
export function workbook(braid: Braid, sheets: Record<string, string>): string {
  const types = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
  const relate = (id: number, type: string, to: string) =>
    `<Relationship Id="r${id}" Type="${types}/${type}" Target="${to}"/>`;
  const put = (name: string, xml: string) => braid.put(`../book/${name}`, xml);
  const names = Object.keys(sheets);
  const listed = names.map((name, id) => `<sheet name="${name}" sheetId="${id}" r:id="r${id}"/>`);
  const related = names.map((_, id) => relate(id, "worksheet", `worksheets/${id}.xml`));
  put("_rels/.rels", `<Relationships>${relate(0, "officeDocument", "xl/workbook.xml")}</Relationships>`);
  put("xl/workbook.xml", `<workbook xmlns:r="${types}"><sheets>${listed.join("")}</sheets></workbook>`);
  put("xl/_rels/workbook.xml.rels", `<Relationships>${related.join("")}</Relationships>`);
  for (const [id, value] of Object.values(sheets).entries()) {
    const row = `<row r="1"><c r="A1" t="str"><v>${value}</v></c></row>`;
    put(`xl/worksheets/${id}.xml`, `<worksheet><sheetData>${row}</sheetData></worksheet>`);
  }
  const file = path.join(braid.folder, "book.xlsx");
  execFileSync("python3", ["-m", "zipfile", "-c", file, "_rels", "xl"], { cwd: path.join(braid.folder, "book") });
  return file;
}
