//! The aggregate of VARIANT.

use super::fold::State;
use crate::SqlType;
use crate::function::signature::*;
use crate::value::Value;
use crate::variant::{Encoded, Schema};

functions! {
    /// A type that holds what all the variants do, as `schema_of_variant` names it.
    ["schema_of_variant_agg"] {nulls: NeverNull} "(variant)",
    "schema_of_variant_agg(parse_json(j)) FROM VALUES ('{\"a\": 1}'), ('{\"b\": true}') t(j)" => "OBJECT<a: BIGINT, b: BOOLEAN>",
    Aggregate(|call| call.takes(&[VARIANT])?.fold(SqlType::String, Schema::VOID, |schema| Ok(schema.to_string().into())));
}

impl State for Schema {
    fn add(&mut self, row: &[Value]) {
        // Variants are checked where they enter, so each decodes.
        if let Ok(variant) = Encoded::new(row[0].bytes()).and_then(Encoded::decode) {
            self.widen(Self::of(&variant));
        }
    }

    fn merge(&mut self, later: &Self) {
        self.widen(later.clone());
    }
}
