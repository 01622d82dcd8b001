//! Queries as SQL that parses back to the same meaning, here and in Spark.

use std::fmt::{self, Display, Formatter};

use tenon_compute::{quote_name, quote_text};
use tenon_plan::JoinKind;

use super::print::*;
use super::*;

impl Display for Select {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("SELECT ")?;
        if !self.hints.is_empty() {
            write!(f, "/*+ {} */ ", list(&self.hints))?;
        }
        write!(
            f,
            "{}{}",
            if self.is_distinct { "DISTINCT " } else { "" },
            list(&self.items)
        )?;
        clause(f, "FROM", self.from.as_ref().map(|from| from.as_source()))?;
        clause(f, "WHERE", &self.filter)?;
        match &self.grouping {
            None => {}
            Some(Grouping::All) => f.write_str(" GROUP BY ALL")?,
            Some(Grouping::Keys(keys)) => clause(f, "GROUP BY", keys)?,
            Some(Grouping::Sets(keys, sets)) => {
                clause(f, "GROUP BY", keys)?;
                let sets = sets
                    .iter()
                    .map(|set| format!("({})", list(set.iter().map(|&key| &keys[key]))));
                write!(
                    f,
                    "{} GROUPING SETS ({})",
                    if keys.is_empty() { " GROUP BY" } else { "" },
                    list(sets)
                )?;
            }
        }
        clause(f, "HAVING", &self.having)?;
        clause(
            f,
            "WINDOW",
            self.windows
                .iter()
                .map(|(name, spec)| format!("{} AS {spec}", identifier(name))),
        )?;
        clause(f, "QUALIFY", &self.qualify)
    }
}

impl Join {
    /// The words before the right side, such as `LEFT JOIN`.
    pub fn keywords(&self) -> &'static str {
        match self.kind {
            JoinKind::Left if matches!(self.closest, Some(Closest::AsOf(_))) => "LEFT ASOF JOIN",
            JoinKind::Inner if matches!(self.closest, Some(Closest::AsOf(_))) => "ASOF JOIN",
            JoinKind::Left | JoinKind::Single | JoinKind::Closest => "LEFT JOIN",
            JoinKind::Right => "RIGHT JOIN",
            JoinKind::Full => "FULL JOIN",
            JoinKind::Semi | JoinKind::Mark(_) => "LEFT SEMI JOIN",
            JoinKind::Anti => "LEFT ANTI JOIN",
            JoinKind::Inner if self.is_cross => "CROSS JOIN",
            JoinKind::Inner => "JOIN",
        }
    }
}

impl Display for Join {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let [left, right] = &self.sides;
        let natural = if self.constraint == Constraint::Natural {
            "NATURAL "
        } else {
            ""
        };
        let lateral = if self.is_lateral { "LATERAL " } else { "" };
        write!(
            f,
            "{} {natural}{} {lateral}{}",
            left.as_source(),
            self.keywords(),
            right.as_operand()
        )?;
        match &self.closest {
            Some(Closest::AsOf(condition)) => write!(f, " MATCH_CONDITION ({condition})")?,
            Some(Closest::Nearest {
                is_exact,
                count,
                descending,
                rank,
            }) => {
                let search = if *is_exact { "EXACT" } else { "APPROX" };
                write!(
                    f,
                    " {search} NEAREST {count} BY {} {rank}",
                    if *descending {
                        "SIMILARITY"
                    } else {
                        "DISTANCE"
                    }
                )?;
            }
            None => {}
        }
        match &self.constraint {
            Constraint::On(condition) => write!(f, " ON {condition}"),
            Constraint::Using(columns) => write!(f, " USING ({})", names(columns)),
            Constraint::None | Constraint::Natural => Ok(()),
        }
    }
}

impl Display for PipeStep {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Select(select) => select.fmt(f),
            Self::Extend(items) if items.is_empty() => f.write_str("WHERE true"),
            Self::Extend(items) => write!(f, "EXTEND {}", list(items)),
            Self::Set(pairs) => {
                write!(
                    f,
                    "SET {}",
                    list(
                        pairs
                            .iter()
                            .map(|(name, value)| format!("{} = {value}", identifier(name)))
                    )
                )
            }
            Self::Drop(columns) => write!(f, "DROP {}", names(columns)),
            Self::Where(condition) => write!(f, "WHERE {condition}"),
            Self::Aggregate { items, keys } => {
                write!(f, "AGGREGATE {}", list(items))?;
                clause(f, "GROUP BY", keys)
            }
        }
    }
}

impl Display for Definition {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let columns = if self.columns.is_empty() {
            String::new()
        } else {
            format!("({})", names(&self.columns))
        };
        let levels = self
            .max_levels
            .map(|levels| format!(" MAX RECURSION LEVEL {levels}"))
            .unwrap_or_default();
        write!(
            f,
            "{}{columns}{levels} AS ({})",
            identifier(&self.name),
            self.query.as_query()
        )
    }
}

impl Relation {
    /// Whether this is a query of its own, rather than something that stands in `FROM`.
    pub fn is_query(&self) -> bool {
        matches!(
            self.unframed(),
            Self::Select(_)
                | Self::Edited(_)
                | Self::Pipe { .. }
                | Self::SetOperation { .. }
                | Self::Arranged { .. }
                | Self::Limit { .. }
                | Self::With { .. }
        )
    }

    /// As a whole query.
    pub fn as_query(&self) -> String {
        let closed = |input: &Relation, is_bare: bool| {
            if is_bare {
                input.as_query()
            } else {
                format!("({})", input.as_query())
            }
        };
        let is_simple = |input: &Relation| {
            matches!(
                input.unframed(),
                Self::Select(_) | Self::SetOperation { .. }
            ) || !input.is_query()
        };
        let part = |keyword: &str, items: String| {
            if items.is_empty() {
                items
            } else {
                format!(" {keyword} {items}")
            }
        };
        match self {
            Self::Select(select) => select.to_string(),
            Self::Edited(edited) => {
                let items = edited
                    .select_list
                    .get()
                    .cloned()
                    .unwrap_or_else(|| vec![Expr::star()]);
                Select::of(items, edited.input.clone()).to_string()
            }
            Self::InView(_, query) | Self::Frame(_, query) => query.as_query(),
            Self::Pipe { input, step, .. } => {
                format!(
                    "{} |> {step}",
                    closed(input, !matches!(input.unframed(), Self::With { .. }))
                )
            }
            Self::SetOperation {
                operator,
                keeps_repeats,
                inputs,
                ..
            } => {
                let operator =
                    format!(" {operator:?}{} ", if *keeps_repeats { " ALL" } else { "" })
                        .to_uppercase();
                joined(
                    inputs
                        .iter()
                        .map(|input| closed(input, matches!(input.unframed(), Self::Select(_)))),
                    &operator,
                )
            }
            Self::Arranged {
                input,
                order,
                distribution,
            } => {
                let order = part(
                    if distribution.is_empty() {
                        "ORDER BY"
                    } else {
                        "SORT BY"
                    },
                    list(order),
                );
                closed(input, is_simple(input))
                    + &part("DISTRIBUTE BY", list(distribution))
                    + &order
            }
            Self::Limit {
                input,
                count,
                offset,
            } => {
                let input = closed(
                    input,
                    is_simple(input) || matches!(input.unframed(), Self::Arranged { .. }),
                );
                input + &part("LIMIT", list(count)) + &part("OFFSET", list(offset))
            }
            Self::With { definitions, body } => {
                let recursive = if definitions.iter().any(|definition| definition.is_recursive) {
                    "RECURSIVE "
                } else {
                    ""
                };
                format!(
                    "WITH {recursive}{} {}",
                    list(definitions),
                    closed(body, !matches!(**body, Self::With { .. }))
                )
            }
            _ => format!("SELECT * FROM {}", self.as_source()),
        }
    }

    /// As the right side of a join.
    pub fn as_operand(&self) -> String {
        if let Self::Frame(_, step) = self {
            return step.as_operand();
        }
        // A PIVOT would take in all that is joined before it.
        let unaliased = if let Self::Aliased {
            input,
            name: Some(_),
            ..
        } = self
        {
            input
        } else {
            self
        };
        let is_reshaped = matches!(unaliased, Self::Pivot { .. } | Self::Unpivot { .. });
        if is_reshaped || matches!(self, Self::Join(_) | Self::Values(_)) {
            format!("({})", self.as_source())
        } else {
            self.as_source()
        }
    }

    /// As what follows `FROM`.
    pub fn as_source(&self) -> String {
        match self {
            Self::Named(parts, _) => path(parts),
            Self::File(spec, _) => match &spec.format {
                Some(format) => format!("{}.{}", identifier(format), quote_name(&spec.path)),
                None => quote_text(&spec.path),
            },
            Self::Earlier(table, Travel::Version(version), _) => {
                format!(
                    "{} VERSION AS OF {}",
                    table.as_source(),
                    quote_text(version)
                )
            }
            Self::Earlier(table, Travel::Timestamp(time), _) => {
                format!("{} TIMESTAMP AS OF {time}", table.as_source())
            }
            Self::Rows(_) => quote_name("(rows of the program)"),
            Self::Values(rows) => format!(
                "VALUES {}",
                list(rows.iter().map(|row| format!("({})", list(row))))
            ),
            Self::Function {
                name,
                args,
                is_outer,
                ..
            } => {
                let is_outer_itself = tenon_compute::function::lookup(name)
                    .is_some_and(|entry| entry.traits.is_outer);
                format!(
                    "{name}{}({})",
                    if *is_outer && !is_outer_itself {
                        "_outer"
                    } else {
                        ""
                    },
                    list(args)
                )
            }
            Self::Aliased {
                input, name: None, ..
            } => format!("({})", input.as_query()),
            Self::Aliased {
                input,
                name: Some(name),
                columns,
                ..
            } => {
                let columns = if columns.is_empty() {
                    String::new()
                } else {
                    format!("({})", names(columns))
                };
                let input = match input.unframed() {
                    Self::Values(_) | Self::Pivot { .. } | Self::Unpivot { .. } => {
                        input.as_source()
                    }
                    Self::Aliased { name: Some(_), .. } => format!("({})", input.as_query()),
                    _ => input.as_operand(),
                };
                format!("{input} {}{columns}", identifier(name))
            }
            Self::Frame(_, step) => step.as_source(),
            Self::Join(join) => join.to_string(),
            Self::Pivot {
                input,
                aggregates,
                columns,
                values,
            } => {
                format!(
                    "{} PIVOT ({} FOR ({}) IN ({}))",
                    input.as_source(),
                    list(aggregates),
                    list(columns),
                    list(values)
                )
            }
            Self::Unpivot {
                input,
                values,
                name,
                columns,
                include_nulls,
            } => {
                let values = if values.len() == 1 {
                    names(values)
                } else {
                    format!("({})", names(values))
                };
                let nulls = if *include_nulls { "INCLUDE NULLS " } else { "" };
                format!(
                    "{} UNPIVOT {nulls}({values} FOR {} IN ({}))",
                    input.as_source(),
                    identifier(name),
                    list(columns)
                )
            }
            _ => format!("({})", self.as_query()),
        }
    }
}
