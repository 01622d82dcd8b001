//! How entries are written, and how they are found.

use std::sync::LazyLock;

use hashbrown::HashMap;

use super::*;

/// Declares a module's entries as `FUNCTIONS`. Each is a doc comment, the names, any traits in
/// braces, the signature, an example with its result, the kind, and the header unless that is
/// `name(arguments)`.
macro_rules! functions {
    ($(
        $(#[doc = $doc:literal])+
        [$($name:literal),+] $({$($trait:ident: $value:expr),+})? $signature:literal, $query:literal => $result:literal,
        $kind:expr $(, $header:expr)?;
    )*) => {
        pub(crate) const FUNCTIONS: &[$crate::function::Function] = &[$($crate::function::Function {
            names: &[$($name),+],
            signature: $signature,
            doc: concat!($($doc),+).trim_ascii(),
            example: (concat!("SELECT ", $query), $result),
            header: functions!(@header $($header)?),
            traits: {
                #[allow(unused_imports)]
                use $crate::function::Nulls::*;
                $crate::function::Traits { $($($trait: $value,)+)? ..$crate::function::Traits::DEFAULT }
            },
            kind: {
                use $crate::function::Kind::*;
                $kind
            },
        }),*];
    };
    (@header) => { $crate::function::header::plain };
    (@header $header:expr) => { $header };
}

const SECTIONS: &[(&str, &[&[Function]])] = &[
    ("Comparisons and conditions", &[syntax::CONDITIONS]),
    ("Conversions", &[syntax::CONVERSIONS]),
    (
        "Numbers",
        &[
            arithmetic::FUNCTIONS,
            rounding::FUNCTIONS,
            math::FUNCTIONS,
            bitwise::FUNCTIONS,
            random::FUNCTIONS,
        ],
    ),
    (
        "Strings",
        &[
            string::FUNCTIONS,
            case::FUNCTIONS,
            search::FUNCTIONS,
            encoding::FUNCTIONS,
            charset::FUNCTIONS,
        ],
    ),
    ("Patterns", &[like::FUNCTIONS, regexp::FUNCTIONS]),
    (
        "Formatting numbers",
        &[format::FUNCTIONS, number_picture::FUNCTIONS],
    ),
    (
        "Dates and times",
        &[
            date_parts::FUNCTIONS,
            date_shift::FUNCTIONS,
            date_zone::FUNCTIONS,
            date_convert::FUNCTIONS,
            date_make::FUNCTIONS,
        ],
    ),
    ("TIME", &[time::FUNCTIONS]),
    (
        "Arrays, maps and structs",
        &[
            construct::FUNCTIONS,
            access::FUNCTIONS,
            array::FUNCTIONS,
            sequence::FUNCTIONS,
            map::FUNCTIONS,
        ],
    ),
    ("Lambdas", &[higher_order::FUNCTIONS]),
    ("Generators", &[generator::FUNCTIONS]),
    (
        "JSON, CSV and URLs",
        &[json::FUNCTIONS, csv::FUNCTIONS, url::FUNCTIONS],
    ),
    ("VARIANT", &[variant::FUNCTIONS, variant_edit::FUNCTIONS]),
    ("Vectors", &[vector::FUNCTIONS]),
    ("Bitmaps", &[bitmap::FUNCTIONS]),
    ("Hashes", &[hash::FUNCTIONS]),
    ("Encryption", &[encryption::FUNCTIONS]),
    ("Aggregates", aggregate::TABLES),
    ("Windows and grouping sets", &[syntax::WINDOWS]),
    ("The session", &[syntax::SESSION, session::FUNCTIONS]),
];

/// The table by subject: a title, and the entries under it.
pub fn sections() -> impl Iterator<Item = (&'static str, impl Iterator<Item = &'static Function>)> {
    SECTIONS
        .iter()
        .map(|(title, tables)| (*title, tables.iter().copied().flatten()))
}

/// Every entry.
pub fn all() -> impl Iterator<Item = &'static Function> {
    sections().flat_map(|(_, entries)| entries)
}

/// The entry with this name, in lower case.
pub fn lookup(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
        all()
            .flat_map(|entry| entry.names.iter().map(move |name| (*name, entry)))
            .collect()
    });
    BY_NAME.get(name).copied()
}
