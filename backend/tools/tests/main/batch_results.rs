//! A batch's results: their schema, and the file of rows.

use braid_shared::Text;
use braid_tools::batch::{Format, ResultSchema, Row, encode_rows};
use serde_json::{Value, json};

fn compile(schema: Value) -> Result<ResultSchema, String> {
    ResultSchema::new(schema.as_object().unwrap()).map_err(|error| error.to_string())
}

#[test]
fn a_result_is_compacted_or_its_fault_is_named() {
    let properties = json!({
        "refund": {"type": "number", "minimum": 0},
        "kind": {"enum": ["late", "broken"]},
        "days": {"type": "array", "items": {"type": "string", "format": "date"}},
    });
    let schema = compile(json!({"properties": properties, "required": ["refund"]})).unwrap();
    assert_eq!(schema.columns(), ["refund", "kind", "days"].map(Text::from));
    let cases = [
        ("{ \"refund\": 19.50 }", Ok(r#"{"refund":19.50}"#)),
        ("Here it is:\n```json\n{\"refund\": 1}\n```\nDone.", Ok(r#"{"refund":1}"#)),
        (r#"{"refund": "some of it"}"#, Err(r#"refund is not a number: "some of it""#)),
        (r#"{"kind": "lost"}"#, Err(r#"kind is not one of "late", "broken": "lost"; refund is missing"#)),
        (r#"{"refund": -1, "days": ["May"]}"#, Err(r#"days[0] is not a valid date: "May"; refund is less than 0: -1"#)),
        ("12", Err("the result is not an object: 12")),
        ("No refund.", Err(r#"the result is not JSON: "No refund.""#)),
        (" ", Err("the result is empty")),
    ];
    for (message, expected) in cases {
        assert_eq!(schema.validate(message), expected.map(String::from).map_err(String::from));
    }
    let lax = compile(json!({"properties": {"refund": {}}})).unwrap();
    assert_eq!(
        lax.validate(r#"{"Refund": 1}"#).unwrap_err(),
        r#"the result has none of the schema's fields: {"Refund":1}"#
    );
    assert!(lax.instructions().ends_with(r#"filled in: {"refund": ...}"#));
    let words = compile(json!({"type": "string", "enum": ["yes", "no"]})).unwrap();
    assert_eq!(words.validate("yes\n"), Ok(r#""yes""#.into()));
    let referring = compile(json!({"$ref": "#/$defs/row", "$defs": {"row": {"properties": {"z": {}, "a": {}}}}}));
    assert_eq!(referring.unwrap().columns(), ["z", "a"].map(Text::from));
}

#[test]
fn a_bad_schema_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{}").unwrap();
    let cases = [
        (json!({"refund": "number"}), "must be a JSON Schema"),
        (json!({"properties": {"a": {"type": "float"}}}), "is not valid: properties.a.type is not one of"),
        (json!({"type": "string", "pattern": "("}), "is not valid: pattern is not a valid regex"),
        (json!({"$ref": "#/$defs/none"}), "is not valid"),
        (json!({"$ref": format!("file://{}", file.path().display())}), "refers to file://"),
    ];
    for (schema, start) in cases {
        let refusal = compile(schema).err().unwrap();
        assert!(refusal.starts_with(&format!("Invalid arguments: result_schema {start}")), "{refusal}");
    }
}

fn encoded(format: Format, columns: Option<&[&str]>, rows: &[(&str, Result<&str, &str>)]) -> String {
    let columns: Option<Vec<Text>> = columns.map(|columns| columns.iter().copied().map(Text::from).collect());
    let row = |&(item, result): &(&str, Result<&str, &str>)| Row {
        item: item.into(),
        result: result.map(Text::from).map_err(Text::from),
    };
    String::from_utf8(encode_rows(format, columns.as_deref(), &rows.iter().map(row).collect::<Vec<_>>())).unwrap()
}

#[test]
fn rows_are_safe_in_a_spreadsheet_and_exact_as_json() {
    let rows = [("=1+1", Ok(r#"{"n":-19.50,"note":"-2+3"}"#)), ("é", Ok(r#"{"note":" @a,\nb"}"#)), ("c", Err("+no"))];
    assert_eq!(
        encoded(Format::Csv, Some(&["n", "note"]), &rows),
        "\u{feff}item,n,note,error\n'=1+1,-19.50,'-2+3,\né,,\"' @a,\nb\",\nc,,,'+no\n"
    );
    assert_eq!(
        encoded(Format::Jsonl, Some(&["n", "note"]), &rows[..1]),
        "{\"item\":\"=1+1\",\"n\":-19.50,\"note\":\"-2+3\",\"error\":null}\n"
    );
    assert_eq!(encoded(Format::Csv, None, &[("a;=1", Ok("-"))]), "item,result,error\n\"a;=1\",'-,\n");
    assert_eq!(encoded(Format::Csv, None, &[("a", Ok("\"Fine\""))]), "item,result,error\na,\"\"\"Fine\"\"\",\n");
    assert_eq!(
        encoded(Format::Jsonl, Some(&[]), &[("a", Ok("[1]"))]),
        "{\"item\":\"a\",\"result\":[1],\"error\":null}\n"
    );
}

#[test]
fn a_rows_own_columns_come_first_and_no_value_is_lost_to_a_clash() {
    let rows = [(r#"{"id":"1","Name":"a","error":"b"}"#, Ok(r#"{"name":"c","error":"d","more":true}"#))];
    assert_eq!(
        encoded(Format::Csv, Some(&["name", "error"]), &rows),
        "id,item.Name,item.error,name,result.error,other,error\n1,a,b,c,d,\"{\"\"more\"\":true}\",\n"
    );
}
