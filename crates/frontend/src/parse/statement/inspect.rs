//! `SHOW` and `DESCRIBE`.

use tenon_compute::Result;

use super::DATABASE;
use crate::parse::cursor::Cursor;
use crate::syntax::{Describe, Listing, Show};

const LISTINGS: [(&str, Listing); 8] = [
    ("TABLES", Listing::Tables),
    ("VIEWS", Listing::Views),
    (
        "FUNCTIONS",
        Listing::Functions {
            built_in: true,
            user: true,
        },
    ),
    (
        "ALL FUNCTIONS",
        Listing::Functions {
            built_in: true,
            user: true,
        },
    ),
    (
        "SYSTEM FUNCTIONS",
        Listing::Functions {
            built_in: true,
            user: false,
        },
    ),
    (
        "USER FUNCTIONS",
        Listing::Functions {
            built_in: false,
            user: true,
        },
    ),
    ("DATABASES|SCHEMAS|NAMESPACES", Listing::Databases),
    ("CATALOGS", Listing::Catalogs),
];

impl Cursor<'_, '_> {
    pub(super) fn show(&mut self) -> Result<Show> {
        if self.eat("COLUMNS") {
            self.expect("FROM|IN")?;
            let mut table = self.table_name()?;
            if let Some(database) = self
                .after("FROM|IN", Self::path)?
                .filter(|_| table.parts.len() == 1)
            {
                table.parts.splice(0..0, database);
            }
            return Ok(Show::Columns(table));
        }
        if self.eat("PARTITIONS") {
            return Ok(Show::Partitions(
                self.table_name()?,
                self.optional_partition()?,
            ));
        }
        if self.eat("TBLPROPERTIES") {
            let table = self.table_name()?;
            let key = (!self.is_at_end())
                .then(|| self.parenthesized(Self::property_key))
                .transpose()?;
            return Ok(Show::Properties(table, key));
        }
        if self.eat("CREATE TABLE") {
            return self.table_name().map(Show::CreateTable);
        }
        if self.eat(&format!("CURRENT {DATABASE}")) {
            return Ok(Show::CurrentNamespace);
        }
        let listing = self
            .eat_one_of(&LISTINGS)
            .ok_or_else(|| self.unsupported(&format!("SHOW {}", self.ahead(0))))?;
        let within = self.after("FROM|IN", Self::table_name)?;
        let pattern = (self.eat("LIKE") || !self.is_at_end())
            .then(|| self.any_token())
            .transpose()?;
        Ok(Show::Names {
            listing,
            within,
            pattern,
        })
    }

    pub(super) fn describe(&mut self) -> Result<Describe> {
        if self.eat_before_name("FUNCTION") {
            let extended = self.eat_before_name("EXTENDED");
            let name = if self.sees_word() {
                self.path()?.join(".")
            } else {
                self.any_token()?
            };
            return Ok(Describe::Function { name, extended });
        }
        if self.eat_before_name(DATABASE) {
            return Ok(Describe::Database {
                extended: self.eat_before_name("EXTENDED"),
                name: self.table_name()?,
            });
        }
        if !self.eat_before_name("TABLE")
            && (self.eat_before_name("QUERY") || self.sees_query() || self.sees_string())
        {
            return self.query_or_table().map(Describe::Query);
        }
        let extended = self.eat_before_name("EXTENDED|FORMATTED");
        let name = self.table_name()?;
        let partition = self.optional_partition()?;
        if !extended && partition.is_empty() && !self.is_at_end() {
            return Ok(Describe::Column(name, self.word()?));
        }
        Ok(Describe::Table {
            name,
            extended,
            partition,
        })
    }
}
