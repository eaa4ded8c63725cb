//! A batch's items, and the brief that each makes.

use crate::fixture::{Fixture, saved_forms};
use crate::samples::xlsx;
use braid_tools::batch::{Arguments, MAX_ITEMS, fill_prompt, read_items};
use serde_json::{Value, json};

/// The brief of each item, or the refusal.
async fn briefs(fixture: &Fixture, prompt: &str, mut arguments: Value) -> Result<Vec<String>, String> {
    (arguments["description"], arguments["prompt"]) = ("Test".into(), prompt.into());
    let arguments = Arguments::parse(&arguments).map_err(|error| error.to_string())?;
    let read = read_items(&arguments, &fixture.cx.workspace, &fixture.cx.cancel).await;
    Ok(read.map_err(|error| error.to_string())?.items.iter().map(|item| fill_prompt(prompt, item)).collect())
}

async fn from_file(name: &str, content: impl AsRef<[u8]>, prompt: &str) -> Result<Vec<String>, String> {
    let fixture = Fixture::new();
    fixture.write(&format!("work/{name}"), content);
    briefs(&fixture, prompt, json!({"items_file": name})).await
}

#[tokio::test]
async fn a_table_reads_the_same_however_it_was_saved() {
    let plain = "Name,Unit Price\nZoë Müller,\"1,5\"\n\"Bo \"\"B\"\"\nCafé\",2\n";
    let mut forms = saved_forms(plain);
    forms.push(encoding_rs::WINDOWS_1252.encode(plain).0.into());
    let others = [
        plain.replace('\n', "\r"),
        format!("Prices\n\n{plain}"),
        format!("Prices for May,\n,\n{plain},\n,\n"),
        "Name;Unit Price\nZoë Müller;1,5\n\"Bo \"\"B\"\"\nCafé\";2".into(),
        "sep=|\nName|Unit Price\nZoë Müller|1,5\n\"Bo \"\"B\"\"\nCafé\"|2".into(),
        " NAME \tunit_price\t\t\nZoë Müller\t1,5\t\t\n\"Bo \"\"B\"\"\nCafé\"\t2\t\t\n".into(),
    ];
    for form in forms.into_iter().chain(others.map(String::into_bytes)) {
        let read = from_file("a.csv", &form, "{name}: {item.Unit Price}").await;
        assert_eq!(read.unwrap(), ["Zoë Müller: 1,5", "Bo \"B\"\nCafé: 2"], "{}", String::from_utf8_lossy(&form));
    }
}

#[tokio::test]
async fn each_kind_of_file_gives_its_items() {
    let cases: [(&str, &str, &[&str]); 11] = [
        ("a.csv", "text\nHello, you\nBye\n", &[r#"{"text":"Hello, you"}"#, r#"{"text":"Bye"}"#]),
        ("a.csv", ",text\n0,a\n1,b\n", &[r#"{"column_1":"0","text":"a"}"#, r#"{"column_1":"1","text":"b"}"#]),
        ("a.csv", "id,note,note,,\n007,a\n", &[r#"{"id":"007","note_1":"a","note_2":""}"#]),
        ("a.csv", "id, size\n1, 5\" disk\n", &[r#"{"id":"1","size":"5\" disk"}"#]),
        ("a.csv", "land,2020,2025\nPeru,1,2\n", &[r#"{"land":"Peru","2020":"1","2025":"2"}"#]),
        ("a.csv", "```csv\nid,n\n1,2\n```\n", &[r#"{"id":"1","n":"2"}"#]),
        ("a.txt", "id\tcity\n1\tOslo\n", &[r#"{"id":"1","city":"Oslo"}"#]),
        ("a.txt", "one, two\r\n\r\n three \r\n", &["one, two", "three"]),
        ("a.jsonl", "{\"b\": 19.50, \"a\": \"\\u4e2d\"}\n\n\"text\"\n", &[r#"{"b":19.50,"a":"中"}"#, "text"]),
        ("a.jsonl", "{\"id\": 123456789012345678901234567890}", &[r#"{"id":123456789012345678901234567890}"#]),
        ("a.json", "[\n  {\"a\": [1, 2]},\n  3\n]", &[r#"{"a":[1,2]}"#, "3"]),
    ];
    for (name, content, items) in cases {
        assert_eq!(from_file(name, content, "{item}").await.unwrap(), items, "{content}");
    }
    let cell = |at: &str, text: &str| format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let row = |n: u32, a: &str, b: &str| {
        format!(r#"<row r="{n}">{}{}</row>"#, cell(&format!("A{n}"), a), cell(&format!("B{n}"), b))
    };
    let sheet = [row(1, "Cities", ""), row(3, "city", "land"), row(4, "Oslo", "Norway")].concat();
    assert_eq!(from_file("a.xlsx", xlsx(&[("One", &sheet)]), "{city}, {land}").await.unwrap(), ["Oslo, Norway"]);
}

#[tokio::test]
async fn a_file_that_leaves_a_doubt_is_refused_with_the_cause() {
    const NO_HEADER: &str = "line 1 looks like a row, not a header. Add a line that names the columns";
    let too_many = "x\n".repeat(MAX_ITEMS + 1);
    let cases = [
        ("a.csv", "", "it is empty"),
        ("a.csv", "Ann,34\nBo,28\n", NO_HEADER),
        ("a.csv", "https://a.example\nhttps://b.example\n", NO_HEADER),
        ("a.csv", "id,name\n,\n", "it has a header and no rows"),
        ("a.csv", "id,name\n1,\"Ann\n2,Bo\n", "a quote in line 2 is not closed"),
        ("a.csv", "id,name\n1,\"Ann\n2,\"Bo\"\n", "a quote in line 2 is not closed"),
        (
            "a.csv",
            "id,name\n1,Ann\n\n2,Bo,Jr\n",
            "line 4 has 3 cells and the header 2. Quote any cell that holds the separator",
        ),
        ("a.csv", "a,b;c\n1,2;3\n", "both ',' and ';' could separate its columns. Add a first line such as sep=;"),
        (
            "a.csv",
            "place\nOslo, Norway\nLima, Peru\n",
            "line 1 could be a title, or the header of a single column. Remove the title, or quote the cells",
        ),
        ("a.csv", "i\0d\0\n\0", "it is binary, or UTF-16 without a byte order mark. Save it as UTF-8"),
        ("a.jsonl", "{}\n{a}\n", "it is not valid JSON: key must be a string at line 2 column 2"),
        ("a.txt", &too_many, "it has more than 100000 items. Split it"),
        (".env", "A=b", "it holds secrets"),
    ];
    for (name, content, cause) in cases {
        assert_eq!(from_file(name, content, "{item}").await, Err(format!("{name} cannot be used, because {cause}.")));
    }
}

#[tokio::test]
async fn a_glob_gives_what_agents_may_see_in_natural_order() {
    let fixture = Fixture::new();
    for name in ["t10.csv", "t2.csv", "t01.csv", "keys/k.csv", "built/b.csv", "out.csv"] {
        fixture.write(&format!("work/{name}"), "");
    }
    fixture.write("work/.gitignore", "built\n");
    let found = briefs(&fixture, "{item}", json!({"glob": "*.csv", "items": [], "output_file": "./out.csv"})).await;
    assert_eq!(found.unwrap(), ["t01.csv", "t2.csv", "t10.csv"]);
    let misnamed = briefs(&fixture, "Read {file}", json!({"glob": "t2.*"})).await;
    assert_eq!(misnamed.unwrap(), ["Read {file}\n\nItem: t2.csv"]);
    fixture.write("work/docs/a.txt", "");
    for source in ["glob", "items_file"] {
        let folder = briefs(&fixture, "{item}", json!({source: "docs"})).await.unwrap_err();
        assert_eq!(folder, "docs cannot be used, because it is a folder. For its files, give the glob docs/*.");
    }
    let none = briefs(&fixture, "{item}", json!({"glob": "*.md"})).await;
    assert_eq!(none.unwrap_err(), "*.md cannot be used, because no file matches it, ignored files aside.");
    fixture.write("work/keys/k.csv", "key\nsecret\n");
    assert!(briefs(&fixture, "{item}", json!({"items_file": "keys/k.csv"})).await.is_err());
}

#[tokio::test]
async fn secrets_stay_masked_however_a_file_spells_them() {
    let fixture = Fixture::new();
    fixture.write("work/.env", "API_KEY='sk-1234,\"é5678'\n");
    fixture.write("work/a.csv", "key,n\n\"sk-1234,\"\"é5678\",1\n");
    fixture.write("work/a.jsonl", r#"{"key": "sk-1234,\"\u00e95678"}"#);
    for name in ["a.csv", "a.jsonl"] {
        assert_eq!(briefs(&fixture, "{key}", json!({"items_file": name})).await.unwrap(), ["[redacted]"]);
    }
}

#[tokio::test]
async fn a_prompt_is_filled_once_and_its_other_braces_stay() {
    let fixture = Fixture::new();
    let filled = async |prompt, items| briefs(&fixture, prompt, json!({"items": items})).await;
    let rows = json!([{"a": "{b}", "b": 2}, {"a": null}]);
    assert_eq!(
        filled(r#"{a}/{B} {{c}} {"x":{"y":1}} \d{3}"#, rows.clone()).await.unwrap(),
        [r#"{b}/2 {c} {"x":{"y":1}} \d{3}"#, r#"/ {c} {"x":{"y":1}} \d{3}"#]
    );
    assert_eq!(filled("{item} ${HOME} {{x}}", json!(["{item}"])).await.unwrap(), ["{item} ${HOME} {{x}}"]);
    assert_eq!(filled("Sum it up.\n", json!(["a.txt"])).await.unwrap(), ["Sum it up.\n\nItem: a.txt"]);
    assert_eq!(
        filled("{c}", rows).await.unwrap_err(),
        "The prompt has {c}, but there is no such column. The columns are: a, b. Write {{c}} for the text itself."
    );
    for column in ["{item.c}", "{city}"] {
        let why = "the items have no columns. Use {item}, or a CSV or JSONL file of items";
        assert_eq!(filled(column, json!(["x"])).await.unwrap_err(), format!("The prompt has {column}, but {why}."));
    }
    assert_eq!(filled("{item}", json!([])).await.unwrap_err(), "The list cannot be used, because it has no items.");
}
