//! Calls of the function table's entries: scalar and higher-order. Aggregates are in
//! `aggregate_call`.

use tenon_compute::function::{self, Argument, BoundScalar, Call, Function, Kind};
use tenon_compute::{Error, Result, SqlType, quote_name};
use tenon_plan::{Attribute, Expr, Op};

use super::collation::any_explicit;
use super::expression::{Value, texts};
use super::{Binder, named, suggestion};
use crate::syntax::{self, At, ExprKind};

const MAX_LAMBDA_PARAMETERS: usize = 3;

pub fn entry(name: &str) -> Result<&'static Function> {
    function::lookup(name).ok_or_else(|| {
        let names = function::all()
            .flat_map(|function| function.names)
            .map(|name| name.to_string());
        Error::new(
            "UNRESOLVED_ROUTINE",
            format!(
                "Tenon has no function {}.{}",
                quote_name(name),
                suggestion(name, names)
            ),
        )
    })
}

pub fn refuse_clause(name: &str, clause: &str) -> Error {
    Error::new(
        "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX",
        format!("The function {name} does not take {clause}."),
    )
}

/// Refuses the clauses that only aggregates take.
pub fn check_plain(call: &syntax::Call) -> Result<()> {
    let clauses = [
        (call.is_distinct, "DISTINCT"),
        (call.filter.is_some(), "FILTER"),
        (!call.within_group.is_empty(), "WITHIN GROUP"),
    ];
    clauses
        .into_iter()
        .find(|(is_there, _)| *is_there)
        .map_or(Ok(()), |(_, clause)| Err(refuse_clause(&call.name, clause)))
}

impl Binder<'_> {
    pub(super) fn call(&mut self, call: &syntax::Call, at: At) -> Result<Value> {
        if let Some(function) = self.resolver.function(&call.name) {
            return self.user_call(function, call, at);
        }
        if let Some(window) = &call.over {
            return self.inside(
                |block| &mut block.in_window,
                |binder| binder.window_call(call, window, at),
            );
        }
        if let Some(name) = ["builtin.", "system.builtin."]
            .iter()
            .find_map(|start| call.name.strip_prefix(start))
        {
            return self.call(
                &syntax::Call {
                    name: name.to_string(),
                    ..call.clone()
                },
                at,
            );
        }
        if let Some(args) = named::by_position(&call.name, &call.args)? {
            return self.call(
                &syntax::Call {
                    args,
                    ..call.clone()
                },
                at,
            );
        }
        if let Some(value) = self
            .time_window_call(call)
            .transpose()
            .or_else(|| self.file_call(call).transpose())
        {
            return value;
        }
        if let Some(routine) = self.routine(&call.name)? {
            check_plain(call)?;
            return self.routine_call(&routine, &call.args, at);
        }
        let entry = entry(&call.name)?;
        if matches!(entry.kind, Kind::Aggregate(_)) {
            return self.group_aggregate(call, at);
        }
        check_plain(call)?;
        if call.ignore_nulls.is_some() {
            return Err(refuse_clause(&call.name, "IGNORE NULLS"));
        }
        match entry.kind {
            Kind::HigherOrder { parameters, .. } => {
                let mut args: Vec<Value> = Vec::new();
                for arg in &call.args {
                    let ExprKind::Lambda(names, body) = &arg.kind else {
                        // Where a lambda is due, any other expression is one that ignores its
                        // parameters.
                        let due = |call: &Call| {
                            Ok((1..=MAX_LAMBDA_PARAMETERS)
                                .find_map(|count| parameters(call, count).ok()))
                        };
                        let value = match self.with_call(&call.name, &args, due)? {
                            Some(types) => {
                                self.lambda(&vec![String::new(); types.len()], types, arg)?
                            }
                            None => self.expression(arg)?,
                        };
                        args.push(value);
                        continue;
                    };
                    let types =
                        self.with_call(&call.name, &args, |call| parameters(call, names.len()))?;
                    args.push(self.lambda(names, types, body)?);
                }
                self.apply(&call.name, args, at)
            }
            _ => self
                .arguments(&call.args)
                .and_then(|args| self.apply(&call.name, args, at)),
        }
    }

    /// A call's arguments, with each `*` spelled out.
    pub(super) fn arguments(&mut self, args: &[syntax::Expr]) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(args.len());
        for arg in args {
            match &arg.kind {
                ExprKind::Star { qualifier, except } => {
                    values.extend(self.star(qualifier, except, arg.at)?)
                }
                ExprKind::FrameStar(id) => values.extend(self.frame_star(*id)?),
                _ => values.push(self.expression(arg)?),
            }
        }
        Ok(values)
    }

    /// The scalar function or operator `name`, on arguments that are bound already.
    pub(super) fn apply(&mut self, name: &str, mut args: Vec<Value>, at: At) -> Result<Value> {
        let entry = entry(name)?;
        self.check_time_call(entry, name, &args)?;
        match entry.kind {
            Kind::Syntax => self.built_in_call(name, args, at),
            _ if name == "decode" && args.len() > 2 => self.built_in_call(name, args, at),
            Kind::Scalar(bind) | Kind::HigherOrder { bind, .. } => {
                if args.iter().any(|arg| arg.data_type().has_collation())
                    && function::unifies_collations(name)
                {
                    self.unify_collations(&mut args, at)?;
                }
                let bound =
                    self.with_call(name, &args, |call| function::bind_collated(call, bind))?;
                let text = bound.header.unwrap_or(entry.header)(name, &texts(&args));
                let is_explicit = any_explicit(&args);
                let args = self.cast_arguments(args, &bound.argument_types, at);
                let expr = Expr::call_in(
                    Some(self.environment.clone()),
                    name,
                    bound,
                    args,
                    self.place(at),
                );
                Ok(Value::new(expr, text).inheriting(is_explicit))
            }
            _ => Err(Error::new(
                "UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS",
                format!("{name} gives rows, so it must be a select item of its own."),
            )),
        }
    }

    pub(super) fn with_call<T>(
        &self,
        name: &str,
        args: &[Value],
        bind: impl FnOnce(&Call) -> Result<T>,
    ) -> Result<T> {
        // Spark raises the error of a constant argument, where a function would only see that it is
        // not constant.
        let arguments: Vec<Argument> = args.iter().map(Value::argument).collect();
        bind(&Call {
            name,
            arguments: &arguments,
            environment: &self.environment,
        })
        .map_err(|error| {
            let unfolded = args.iter().filter(|arg| {
                arg.expr.columns().is_empty() && !matches!(arg.expr.op, Op::Lambda(_))
            });
            unfolded
                .filter(|_| error.wants_constant())
                .find_map(|arg| arg.expr.evaluate().err())
                .unwrap_or(error)
        })
    }

    pub(super) fn cast_arguments(&self, args: Vec<Value>, types: &[SqlType], at: At) -> Vec<Expr> {
        let cast = |(mut arg, to): (Value, &SqlType)| {
            if !matches!(arg.expr.op, Op::Lambda(_)) {
                return self.cast(arg.expr, to, at);
            }
            let body = self.cast(arg.expr.args.swap_remove(0), to, at);
            Expr {
                op: arg.expr.op,
                args: vec![body],
                data_type: to.clone(),
            }
        };
        args.into_iter().zip(types).map(cast).collect()
    }

    pub(super) fn scalar_call(
        &self,
        name: &str,
        bind: fn(&Call) -> Result<BoundScalar>,
        args: Vec<Value>,
        at: At,
    ) -> Result<Expr> {
        let bound = self.with_call(name, &args, bind)?;
        let args = self.cast_arguments(args, &bound.argument_types, at);
        Ok(Expr::call_in(
            Some(self.environment.clone()),
            name,
            bound,
            args,
            self.place(at),
        ))
    }

    fn lambda(
        &mut self,
        names: &[String],
        types: Vec<SqlType>,
        body: &syntax::Expr,
    ) -> Result<Value> {
        // A function passes all its parameters, even if the lambda names only the first.
        let all_names = names
            .iter()
            .map(String::as_str)
            .chain(std::iter::repeat("_"));
        let parameters: Vec<Attribute> = all_names
            .zip(types)
            .map(|(name, data_type)| Attribute::new(name, data_type))
            .collect();
        let outer = self.block().lambda_parameters.len();
        self.block()
            .lambda_parameters
            .extend(names.iter().cloned().zip(parameters.iter().cloned()));
        let body = self.expression(body);
        self.block().lambda_parameters.truncate(outer);
        let Value { expr, text, .. } = body?;
        let text = format!(
            "lambdafunction({text}{})",
            ", namedlambdavariable()".repeat(names.len())
        );
        Ok(Value::new(
            Expr {
                op: Op::Lambda(parameters),
                data_type: expr.data_type.clone(),
                args: vec![expr],
            },
            text,
        ))
    }
}
