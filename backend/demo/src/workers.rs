//! The three sub-agents. Each answers with a finding and then its section of the report.

use crate::figures::{Row, money, rows, table};
use crate::transcript::{Line, Played, Transcript, say, succeeded};
use serde_json::json;

pub struct Worker {
    /// Its label, and the heading of its section.
    pub title: &'static str,
    pub brief: &'static str,
    pub play: fn(&mut Transcript) -> Played<Line>,
}

macro_rules! brief {
    ($task:literal) => {
        concat!(
            $task,
            " The data is in orders.tsv: order, month, region, product and amount, with no header. Use only the \
             shell and awk. Answer with your main finding, then a Markdown section for the report."
        )
    };
}

const REGIONS: Worker =
    Worker { title: "Revenue by region", brief: brief!("Total the revenue by region."), play: regions };
const MONTHS: Worker =
    Worker { title: "Monthly trend", brief: brief!("Chart the revenue by month, as chart.svg."), play: months };
const PRODUCTS: Worker =
    Worker { title: "Top products", brief: brief!("Rank the products by revenue."), play: products_by_revenue };
const PRODUCTS_BY_ORDERS: Worker =
    Worker { brief: brief!("Rank the products by number of orders."), play: products_by_orders, ..PRODUCTS };

/// The user chooses one of these two teams. Their sections have the same titles.
pub const BY_REVENUE: [Worker; 3] = [REGIONS, MONTHS, PRODUCTS];
pub const BY_ORDERS: [Worker; 3] = [REGIONS, MONTHS, PRODUCTS_BY_ORDERS];

pub const ALL: [Worker; 4] = [REGIONS, MONTHS, PRODUCTS, PRODUCTS_BY_ORDERS];

/// The last line of a section, by which it is told from whatever Braid adds to a result.
pub const SOURCE: &str = "\n\n*Computed by ";

impl Worker {
    fn answer(&self, finding: &str, body: &str, program: &str) -> Line {
        say(format!("{finding}\n\n## {}\n\n{body}{SOURCE}{program}.*", self.title))
    }
}

fn regions(transcript: &mut Transcript) -> Played<Line> {
    const PROGRAM: &str = include_str!("programs/regions.awk");
    const RUN: &str = "regions.awk orders.tsv > regions.tsv && sort -rn regions.tsv";
    transcript
        .step(say("I'll total each region, and stop at any order without an amount.").write("regions.awk", PROGRAM))?;
    let mut run = transcript.attempt(say("").awk(RUN))?;
    let mut note = String::new();
    if run.is_error && run.result.contains("has no amount") {
        let search = json!({"pattern": "N/A$", "path": "orders.tsv"});
        transcript.step(say("One order has no amount. Are there more?").call("grep", search))?;
        let strict = PROGRAM.lines().find(|line| line.contains("has no amount"));
        let lenient = "# An unknown amount is not zero, so it must not count as an order.\n$5 == \"N/A\" { next }";
        let edit = json!({"file_path": "regions.awk", "old_string": strict, "new_string": lenient});
        transcript.step(say("Those amounts are unknown. I'll leave them out, and say so.").call("edit_file", edit))?;
        let count = transcript.step(say("How many does that leave out?").bash("grep -c 'N/A$' orders.tsv"))?;
        note = format!("\n\nOrders left out for lack of an amount: {}.", count.trim());
        run = transcript.attempt(say("Now the totals again.").awk(RUN))?;
    }
    let rows = rows(succeeded(run)?)?;
    let total = money(rows.iter().map(|row| row.revenue).sum());
    let finding = format!("Revenue was {total}, led by {} with {}.", rows[0].name, money(rows[0].revenue));
    Ok(REGIONS.answer(&finding, &(table("Region", &rows) + &note), "regions.awk"))
}

fn months(transcript: &mut Transcript) -> Played<Line> {
    transcript
        .step(say("First, the revenue of each month.").write("months.awk", include_str!("programs/months.awk")))?;
    let rows = rows(transcript.step(say("").awk("months.awk orders.tsv | sort -k3 | tee months.tsv"))?)?;
    transcript
        .step(say("SVG is only text, so awk can draw it.").write("chart.awk", include_str!("programs/chart.awk")))?;
    transcript.step(say("").awk("chart.awk months.tsv > chart.svg && wc -c chart.svg"))?;
    transcript.step(say("A look at the result.").read("chart.svg", None))?;
    let best = rows.iter().fold(&rows[0], |best, row| if row.revenue > best.revenue { row } else { best });
    let finding = format!("The best month was {}, with {}.", best.name, money(best.revenue));
    Ok(MONTHS.answer(&finding, "![A bar chart of revenue by month](chart.svg)", "months.awk and chart.awk"))
}

fn products_by_revenue(transcript: &mut Transcript) -> Played<Line> {
    products(transcript, "sort -rn", |top| money(top.revenue))
}

fn products_by_orders(transcript: &mut Transcript) -> Played<Line> {
    products(transcript, "sort -k2,2rn -k1,1rn", |top| format!("{} of the orders", top.orders))
}

fn products(transcript: &mut Transcript, sort: &str, figure: fn(&Row) -> String) -> Played<Line> {
    transcript.step(say("A quick look at the columns.").read("orders.tsv", Some(8)))?;
    transcript.step(say("I'll add up each product.").write("products.awk", include_str!("programs/products.awk")))?;
    let rows = rows(transcript.step(say("").awk(&format!("products.awk orders.tsv | {sort} | head -n 5")))?)?;
    let finding = format!("The top product was {}, with {}.", rows[0].name, figure(&rows[0]));
    Ok(PRODUCTS.answer(&finding, &table("Product", &rows), "products.awk"))
}
