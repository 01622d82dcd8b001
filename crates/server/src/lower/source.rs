//! The steps that rows start from: tables, files, a program's own rows, and SQL.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use prost::Message;
use tenon_compute::{Error, Field, Result, Scalar, lock};
use tenon_frontend::bind::Parameters;
use tenon_frontend::parse::marker_name;
use tenon_frontend::syntax::{
    At, ColumnEdit, Definition, Expr, Query, Relation, Select, Statement, Travel,
};
use tenon_plan::{DataSource, MemoryTable};
use tenon_protocol::batches;
use tenon_protocol::expression::ExprType;
use tenon_protocol::{self as proto, read::ReadType, relation::RelType};

use super::columns::{edited, with_metadata};
use super::{Lowering, frame_id, table_name};
use crate::errors::{missing, required};
use crate::{python, types};

/// How many of its columns a message tells a program's own rows by.
const MAX_NAMES_IN_LABEL: usize = 3;

/// What a statement's text comes to.
pub enum Sql {
    /// A query, which has not run.
    Query(Query),
    /// The rows of another statement, which has.
    Done(MemoryTable),
}

impl Sql {
    pub fn into_query(self) -> Query {
        match self {
            Self::Query(query) => query,
            Self::Done(table) => Arc::new(Relation::provided(table)),
        }
    }
}

/// `createDataFrame`. Each of the `streams` has some of its rows.
pub fn local(schema: Option<&str>, streams: &[impl AsRef<[u8]>]) -> Result<Query> {
    let columns = match (schema, streams.first()) {
        (Some(schema), _) => types::parse_columns(schema)?,
        (None, Some(stream)) => batches::columns(stream.as_ref())?,
        (None, None) => return Err(missing("schema for its rows")),
    };
    let fields = types::fields(&columns);
    let mut batches = Vec::new();
    for stream in streams {
        batches.extend(batches::decode(stream.as_ref(), &fields)?);
    }
    let rows = Relation::provided(types::table(columns, batches));
    Ok(labelled(Arc::new(rows), frame_label(&fields)))
}

/// `rows`, with the metadata that a reader's schema has `declared` for its columns.
pub fn with_declared_metadata(mut rows: Query, declared: &[types::Column]) -> Result<Query> {
    for (field, declared) in declared {
        types::check_no_metadata(declared)?;
        if declared.metadata.is_some() {
            let value = with_metadata(Expr::name(&field.name), declared);
            rows = edited(rows, ColumnEdit::Set(field.name.clone(), value));
        }
    }
    Ok(rows)
}

/// `input`, which warnings and reports call `label`. In Spark nothing qualifies its columns, so the
/// label must be no name that a program would put before one.
fn labelled(input: Query, label: String) -> Query {
    Arc::new(Relation::Aliased {
        input,
        name: Some(label),
        columns: Vec::new(),
        at: At::default(),
    })
}

fn frame_label(fields: &[Field]) -> String {
    let mut names: Vec<&str> = fields
        .iter()
        .take(MAX_NAMES_IN_LABEL)
        .map(|field| field.name.as_str())
        .collect();
    if fields.len() > MAX_NAMES_IN_LABEL {
        names.push("…");
    }
    format!("DataFrame[{}]", names.join(", "))
}

fn path_label(path: &str) -> String {
    let name = path
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default();
    if name.contains('.') {
        name.to_string()
    } else {
        format!("{name}/")
    }
}

fn function(name: &str, args: Vec<Expr>) -> Query {
    let call = Relation::Function {
        name: name.to_lowercase(),
        args,
        is_outer: false,
        at: At::default(),
    };
    labelled(Arc::new(call), format!("{name}(…)"))
}

/// `table` at the version or the time that a reader's `options` choose.
fn as_of(table: Query, options: &BTreeMap<String, String>) -> Result<Query> {
    let mut chosen = None;
    for (key, value) in options {
        let travel = match key.to_lowercase().as_str() {
            "versionasof" => Travel::Version(value.clone()),
            "timestampasof" => Travel::Timestamp(Expr::literal(value.as_str())),
            _ => {
                let error = Error::unsupported(format!("the option {key} for a table"));
                return Err(error.with_hint("It takes versionAsOf or timestampAsOf."));
            }
        };
        if chosen.replace(travel).is_some() {
            let message = "Only one version or timestamp can be given.";
            return Err(Error::new("INVALID_TIME_TRAVEL_SPEC", message));
        }
    }
    Ok(match chosen {
        Some(travel) => Arc::new(Relation::Earlier(table, travel, At::default())),
        None => table,
    })
}

pub fn range(range: &proto::Range) -> Query {
    function(
        "range",
        [range.start(), range.end, range.step]
            .map(Expr::literal)
            .into(),
    )
}

impl Lowering<'_> {
    pub(super) fn read(&mut self, read: &proto::Read) -> Result<Query> {
        if read.is_streaming {
            return Err(Error::unsupported("streaming"));
        }
        match required(read.read_type.as_ref(), "source")? {
            ReadType::NamedTable(table) => {
                let name = table_name(&table.unparsed_identifier)?;
                as_of(
                    Arc::new(Relation::Named(name.parts, name.at)),
                    &table.options,
                )
            }
            ReadType::DataSource(files) => {
                let declared = files.schema.as_deref().filter(|schema| !schema.is_empty());
                let declared = declared.map(types::parse_columns).transpose()?;
                let source = self.data_source(files, declared.as_deref().map(types::fields))?;
                let label = path_label(&source.path);
                let rows = labelled(Arc::new(Relation::File(source, At::default())), label);
                with_declared_metadata(rows, &declared.unwrap_or_default())
            }
        }
    }

    /// A large `createDataFrame`, whose rows the client has uploaded.
    pub(super) fn uploaded_chunks(
        &self,
        rows: &proto::ChunkedCachedLocalRelation,
    ) -> Result<Query> {
        let artifacts = &self.client.artifacts;
        let schema = rows
            .schema_hash
            .as_ref()
            .map(|hash| artifacts.get(hash))
            .transpose()?;
        let schema = schema.as_ref().map(|text| String::from_utf8_lossy(text));
        let streams = rows.data_hashes.iter().map(|hash| artifacts.get(hash));
        local(schema.as_deref(), &streams.collect::<Result<Vec<_>>>()?)
    }

    /// The same from PySpark 3.5, which uploads one message.
    pub(super) fn uploaded_message(&self, hash: &str) -> Result<Query> {
        let message = self.client.artifacts.get(hash)?;
        let rows =
            proto::LocalRelation::decode(&*message).map_err(|_| missing("rows in its upload"))?;
        local(rows.schema.as_deref(), rows.data.as_slice())
    }

    pub(super) fn python_table_function(
        &mut self,
        call: &proto::CommonInlineUserDefinedTableFunction,
    ) -> Result<Query> {
        Ok(Arc::new(Relation::Function {
            name: python::register_inline_table_function(self.client, call)?,
            args: self.expressions(&call.arguments)?,
            is_outer: false,
            at: At::default(),
        }))
    }

    pub(super) fn checkpoint(&self, id: &str) -> Result<Query> {
        let rows = lock(&self.client.checkpoints).get(id).cloned();
        rows.ok_or_else(|| Error::new("INVALID_PLAN_INPUT", "The checkpoint is no longer kept."))
    }

    pub(super) fn table_function(
        &mut self,
        call: &proto::UnresolvedTableValuedFunction,
    ) -> Result<Query> {
        Ok(function(
            &call.function_name,
            self.expressions(&call.arguments)?,
        ))
    }

    /// A relation with the frames that its subqueries, or its SQL, name.
    pub(super) fn with_relations(
        &mut self,
        whole: &proto::Relation,
        with: &proto::WithRelations,
    ) -> Result<Query> {
        let root = required(with.root.as_deref(), "root")?;
        if let Some(RelType::Sql(_)) = root.rel_type {
            return self.sql(whole).map(Sql::into_query);
        }
        for reference in &with.references {
            self.references
                .extend(frame_id(reference).map(|id| (id, reference.clone())));
        }
        self.relation(root)
    }

    /// `spark.sql`, with its arguments and the frames that it names.
    pub fn sql(&mut self, relation: &proto::Relation) -> Result<Sql> {
        let (root, frames) = match &relation.rel_type {
            Some(RelType::WithRelations(with)) => (
                required(with.root.as_deref(), "root")?,
                &with.references[..],
            ),
            _ => (relation, &[][..]),
        };
        let Some(RelType::Sql(sql)) = &root.rel_type else {
            return Err(missing("SQL"));
        };
        let parameters = self.parameters(sql)?;
        let has_parameters = !parameters.is_empty();
        let query = self.query.clone().with_parameters(parameters);
        let mut body = match query.parse_statement(&sql.query)? {
            Statement::Query(body) => body,
            _ if !frames.is_empty() => {
                return Err(Error::unsupported(
                    "a DataFrame in a statement that is no query",
                ));
            }
            statement => {
                return query
                    .execute_statement(statement)?
                    .into_table()
                    .map(Sql::Done);
            }
        };
        if !frames.is_empty() {
            let definitions = frames
                .iter()
                .map(|frame| self.definition(frame))
                .collect::<Result<_>>()?;
            body = Arc::new(Relation::With { definitions, body });
        }
        if has_parameters {
            body = Arc::new(Relation::InView(query.context().clone(), body));
        }
        Ok(Sql::Query(body))
    }

    fn definition(&mut self, frame: &proto::Relation) -> Result<Definition> {
        let Some(RelType::SubqueryAlias(named)) = &frame.rel_type else {
            return Err(missing("name for a DataFrame in its SQL"));
        };
        Ok(Definition::new(
            &named.alias,
            self.input(named.input.as_deref())?,
        ))
    }

    #[allow(deprecated, reason = "PySpark 3.5 sends arguments as literals")]
    fn parameters(&mut self, sql: &proto::Sql) -> Result<Parameters> {
        let wrapped = |literal: &proto::expression::Literal| proto::Expression {
            common: None,
            expr_type: Some(ExprType::Literal(literal.clone())),
        };
        let mut arguments = sql.named_arguments.clone();
        arguments.extend(
            sql.args
                .iter()
                .map(|(name, literal)| (name.clone(), wrapped(literal))),
        );
        let positional = sql
            .pos_arguments
            .iter()
            .cloned()
            .chain(sql.pos_args.iter().map(wrapped));
        arguments.extend((1..).map(marker_name).zip(positional));
        let mut parameters = Parameters::new();
        for (name, argument) in arguments {
            let argument = self.expression(&argument)?;
            parameters.insert(name, self.constant(argument)?);
        }
        Ok(parameters)
    }

    /// The value of `expr`, which reads no column.
    pub(super) fn constant(&self, expr: Expr) -> Result<Scalar> {
        let query = Select {
            items: vec![expr],
            ..Select::default()
        };
        let value = self
            .values(Arc::new(query.into()))?
            .into_iter()
            .flatten()
            .next();
        value.ok_or_else(|| Error::new("INVALID_SQL_ARG", "An argument is no constant."))
    }

    fn data_source(
        &self,
        files: &proto::read::DataSource,
        schema: Option<Vec<Field>>,
    ) -> Result<DataSource> {
        if !files.predicates.is_empty() {
            return Err(Error::unsupported("JDBC"));
        }
        let is_path = |(key, _): &(String, String)| key.eq_ignore_ascii_case("path");
        let (named, options): (Vec<_>, Vec<_>) =
            files.options.clone().into_iter().partition(is_path);
        let paths: Vec<String> = named
            .into_iter()
            .map(|(_, path)| path)
            .chain(files.paths.clone())
            .collect();
        let path = match paths.as_slice() {
            [] => return Err(Error::new("PATH_NOT_SPECIFIED", "The read names no path.")),
            [path] => path.clone(),
            _ => self.glob_of(&paths)?,
        };
        let format = files
            .format
            .as_deref()
            .filter(|format| !format.is_empty())
            .map_or_else(|| self.query.default_format(), str::to_lowercase);
        Ok(DataSource {
            path,
            format: Some(format),
            options,
            schema,
        })
    }

    /// The glob that matches just `paths`. It would pass over a missing one, and read a repeated
    /// one only once.
    fn glob_of(&self, paths: &[String]) -> Result<String> {
        let mut choices = BTreeSet::new();
        for path in paths {
            let local = self.query.local_path(path)?;
            let text = local.to_string_lossy().into_owned();
            if tenon_files::is_glob(&text) || text.contains([',', '}']) {
                return Err(Error::unsupported("a glob or a comma among several paths"));
            } else if !self.query.path_exists(&local)? {
                return Err(
                    Error::new("PATH_NOT_FOUND", "The path does not exist.").in_file(local, None)
                );
            } else if !choices.insert(text) {
                return Err(Error::unsupported("the same path twice in one read"));
            }
        }
        // A glob is matched within one storage, so a bucket stays outside the braces.
        let bucket = |path: &str| match path.match_indices('/').nth(2) {
            Some((slash, _)) if tenon_files::is_url(path) => path[..=slash].to_string(),
            _ => String::new(),
        };
        let start = choices.first().map(|path| bucket(path)).unwrap_or_default();
        if choices.iter().any(|path| bucket(path) != start) {
            return Err(Error::unsupported("paths of several buckets in one read")
                .with_hint("Read them one by one, and use unionByName."));
        }
        let within: Vec<&str> = choices.iter().map(|path| &path[start.len()..]).collect();
        Ok(format!("{start}{{{}}}", within.join(",")))
    }
}
