//! How an item reads in the table.

use super::row::cell;
use crate::model::format;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use std::fmt;

/// A row of an items file is a JSON object, which reads as its values. Any other item is its own text.
pub fn item_label(item: &str) -> String {
    let values = item.starts_with('{').then(|| {
        let mut json = serde_json::Deserializer::from_str(item);
        (&mut json).deserialize_map(ValuesInOrder).ok().filter(|_| json.end().is_ok())
    });
    values
        .flatten()
        .map(|values| format::join(&values))
        .filter(|label| !label.is_empty())
        .unwrap_or_else(|| item.into())
}

/// A [`Value`] would sort the fields by name.
struct ValuesInOrder;

impl<'de> Visitor<'de> for ValuesInOrder {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut values = Vec::new();
        while let Some((IgnoredAny, value)) = fields.next_entry::<_, Value>()? {
            values.push(cell(&value));
        }
        Ok(values)
    }
}

#[test]
fn a_row_reads_as_its_values_in_their_order() {
    let labels = [r#"{"name":"Ada","city":"","age":36}"#, "{}", r#"{"a":1} and more"#, "t1.txt"].map(item_label);
    assert_eq!(labels, ["Ada · 36", "{}", r#"{"a":1} and more"#, "t1.txt"]);
}
