//! Which columns of two tables are compared with which, and how.

use tenon_compute::{Error, Field, Result, SqlType, quote_name};
use tenon_frontend::bind::same_name;
use tenon_frontend::syntax::{Expr, ExprKind, identifier};

use crate::ask::*;

/// A column that both sides have.
pub struct Shared {
    /// Its name on the left.
    pub name: String,
    places: [usize; 2],
    types: [SqlType; 2],
}

/// How the columns of two sides correspond.
pub struct Alignment {
    pub shared: Vec<Shared>,
    /// Where the schemas differ, as sentences.
    pub differences: Vec<String>,
}

impl Alignment {
    /// Pairs the columns by name, or by position if they have no name in common. The sides are
    /// called by these `names`.
    pub fn of(fields: &[Vec<Field>; 2], names: &[String; 2]) -> Result<Self> {
        let [left, right] = fields;
        let mut unpaired: Vec<usize> = (0..right.len()).collect();
        let mut places = Vec::new();
        for (place, field) in left.iter().enumerate() {
            let partner = unpaired
                .iter()
                .position(|&other| same_name(&right[other].name, &field.name));
            places.extend(partner.map(|partner| [place, unpaired.remove(partner)]));
        }
        if places.is_empty() && left.len() == right.len() {
            places = (0..left.len()).map(|place| [place, place]).collect();
        }
        if places.is_empty() {
            let error = Error::new(
                "NUM_COLUMNS_MISMATCH",
                "The two have no column in common, by name or by position.",
            );
            return Err(error.with_hint("Give the columns the same names with AS."));
        }
        let mut differences = Vec::new();
        for (side, own) in fields.iter().enumerate() {
            let alone = own
                .iter()
                .enumerate()
                .filter(|(place, _)| places.iter().all(|pair| pair[side] != *place));
            differences.extend(alone.map(|(_, field)| {
                format!(
                    "Only {} has the column {}.",
                    names[side],
                    identifier(&field.name)
                )
            }));
        }
        let shared = |places: [usize; 2]| Shared {
            name: left[places[0]].name.clone(),
            types: [0, 1].map(|side| fields[side][places[side]].data_type.clone()),
            places,
        };
        let shared: Vec<Shared> = places.into_iter().map(shared).collect();
        for Shared {
            name,
            types: [own, other],
            ..
        } in shared
            .iter()
            .filter(|column| column.types[0] != column.types[1])
        {
            differences.push(format!(
                "{} is {own} in {}, and {other} in {}.",
                identifier(name),
                names[0],
                names[1]
            ));
        }
        Ok(Self {
            shared,
            differences,
        })
    }

    /// The places among the shared columns of those that `key` names.
    pub fn places_of(&self, key: &[String]) -> Result<Vec<usize>> {
        let place = |name: &String| {
            self.shared
                .iter()
                .position(|column| same_name(&column.name, name))
                .ok_or_else(|| {
                    Error::new(
                        "UNRESOLVED_USING_COLUMN_FOR_JOIN",
                        format!("The two do not both have a column {}.", quote_name(name)),
                    )
                })
        };
        key.iter().map(place).collect()
    }
}

impl Shared {
    pub fn is_floating(&self) -> bool {
        self.types.iter().all(SqlType::is_numeric) && self.types.iter().any(SqlType::is_floating)
    }

    /// Its value on `side`, whose columns are numbered, in a form that compares with the other's.
    pub fn value(&self, side: usize) -> Expr {
        let own = &self.types[side];
        let value = comparable(Expr::name(&format!("c{}", self.places[side])), own, 0);
        let are_alike = self.types[0] == self.types[1]
            || self.types.iter().all(SqlType::is_numeric)
            || self.types.contains(&SqlType::Void);
        if are_alike {
            value
        } else {
            value.cast(SqlType::String)
        }
    }
}

/// `value` with each map as its sorted entries, and each variant as its text. Those have no equality.
fn comparable(value: Expr, data_type: &SqlType, depth: usize) -> Expr {
    let each = |values: Expr, element: &SqlType| {
        let name = format!("tenon_x{depth}");
        let body = comparable(Expr::name(&name), element, depth + 1);
        call(
            "transform",
            [values, ExprKind::Lambda(vec![name], Box::new(body)).into()],
        )
    };
    match data_type {
        _ if data_type.without_collation().is_orderable() => value,
        SqlType::Array(element) => each(value, element),
        SqlType::Map(key, item) => {
            let entry = SqlType::Struct(
                [
                    Field::new("key", (**key).clone()),
                    Field::new("value", (**item).clone()),
                ]
                .into(),
            );
            call("sort_array", [each(call("map_entries", [value]), &entry)])
        }
        SqlType::Struct(members) => {
            let member = |member: &Field| {
                let own = ExprKind::Member(Box::new(value.clone()), member.name.clone());
                comparable(own.into(), &member.data_type, depth)
            };
            case(
                vec![(is_set(value.clone()), packed(members.iter().map(member)))],
                Expr::literal(None::<i32>),
            )
        }
        SqlType::Variant => call("to_json", [value]),
        _ => value.cast(SqlType::String),
    }
}
