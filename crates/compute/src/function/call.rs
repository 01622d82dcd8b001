//! Checking a call: the number of its arguments, their types, and which of them are constant.

use std::ops::RangeInclusive;

use super::signature::{Param, Signature};
use super::{Call, EvalMode, Traits, lookup};
use crate::cast::Cast;
use crate::coercion::{self, Coercion};
use crate::value::Value;
use crate::{Error, Result, SqlType, TimeZone};

impl Call<'_> {
    /// The type of an argument, or VOID if there is no such argument.
    pub(crate) fn type_at(&self, position: usize) -> &SqlType {
        self.arguments
            .get(position)
            .map_or(&SqlType::Void, |argument| &argument.data_type)
    }

    /// The type of each argument.
    pub(crate) fn types(&self) -> Vec<SqlType> {
        self.arguments
            .iter()
            .map(|argument| argument.data_type.clone())
            .collect()
    }

    /// The session's time zone.
    pub(crate) fn zone(&self) -> TimeZone {
        self.environment.time_zone.clone()
    }

    /// The zone in which a value of this type is a local time.
    pub(crate) fn zone_of(&self, data_type: &SqlType) -> TimeZone {
        if *data_type == SqlType::Timestamp {
            crate::datetime::zone::simplified(&self.environment.time_zone)
        } else {
            TimeZone::UTC
        }
    }

    /// The traits of the function that is called. Syntax without an entry, such as a subscript, has
    /// the default ones.
    pub(crate) fn traits(&self) -> Traits {
        lookup(self.name).map_or(Traits::DEFAULT, |function| function.traits)
    }

    /// The rules by which unlike types meet.
    pub(crate) fn coercion(&self) -> Coercion {
        self.environment.semantics.coercion()
    }

    /// Whether ANSI mode is off. The `try_` functions compute as if it were on.
    pub(crate) fn is_legacy(&self) -> bool {
        !self.environment.semantics.is_ansi && !self.is_try()
    }

    /// Whether it is a `try_` function.
    pub(crate) fn is_try(&self) -> bool {
        self.traits().mode == EvalMode::Try
    }

    /// The error for arguments of the wrong types.
    pub(crate) fn mismatch(&self, subclass: &str, why: impl std::fmt::Display) -> Error {
        let types = self
            .arguments
            .iter()
            .map(|argument| argument.data_type.to_string())
            .collect::<Vec<_>>();
        let message = format!(
            "Cannot resolve `{}` of ({}): {why}.",
            self.name,
            types.join(", ")
        );
        Error::new(format!("DATATYPE_MISMATCH.{subclass}"), message)
    }

    /// The error for another number of arguments than is `wanted`.
    pub(crate) fn wrong_count(&self, wanted: impl std::fmt::Display) -> Error {
        let message = format!(
            "`{}` takes {wanted} arguments, but was given {}.",
            self.name,
            self.arguments.len()
        );
        Error::new("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", message)
    }

    /// Checks the number of arguments.
    pub(crate) fn count(&self, allowed: RangeInclusive<usize>) -> Result<()> {
        match allowed.into_inner() {
            (min, max) if (min..=max).contains(&self.arguments.len()) => Ok(()),
            (min, usize::MAX) => Err(self.wrong_count(format!("{min} or more"))),
            (min, max) if min == max => Err(self.wrong_count(min)),
            (min, max) => Err(self.wrong_count(format!("{min} to {max}"))),
        }
    }

    /// The type that an argument is cast to.
    pub(crate) fn coerce(&self, position: usize, param: &Param) -> Result<SqlType> {
        self.count(position + 1..=usize::MAX)?;
        let found = self.type_at(position);
        // With ANSI mode off, a string is read unasked only as a number, a date, a time or bytes.
        let is_refused = |to: &SqlType| {
            self.coercion() == Coercion::Legacy
                && *found == SqlType::String
                && (*to == SqlType::Boolean || coercion::is_interval(to))
        };
        param
            .coerce(found)
            .filter(|to| !is_refused(to))
            .ok_or_else(|| {
                self.mismatch(
                    "UNEXPECTED_INPUT_TYPE",
                    format!("argument {} must be {}", position + 1, param.describe()),
                )
            })
    }

    /// The value of an argument that must be constant, as the wanted type.
    pub(crate) fn constant(&self, position: usize, param: &Param) -> Result<Value<'static>> {
        let to = self.coerce(position, param)?;
        let Some(constant) = &self.arguments[position].constant else {
            return Err(self
                .mismatch(
                    "NON_FOLDABLE_INPUT",
                    format!("argument {} must be a constant", position + 1),
                )
                .for_lack_of_constant());
        };
        let mode = self.environment.semantics.cast_mode();
        let cast = Cast {
            from: constant.data_type(),
            to: &to,
            mode,
            zone: &self.zone(),
        };
        Ok(cast.apply(&Value::of(constant))?.owned())
    }

    /// The value of an argument that may be left out, and must otherwise be constant.
    pub(crate) fn optional_constant(
        &self,
        position: usize,
        param: &Param,
    ) -> Result<Option<Value<'static>>> {
        (position < self.arguments.len())
            .then(|| self.constant(position, param))
            .transpose()
    }

    /// The text of an argument, if it is a constant string.
    pub(crate) fn constant_text(&self, position: usize) -> Option<&str> {
        self.arguments.get(position)?.constant.as_ref()?.as_str()
    }

    /// The type that all of `types` are cast to.
    pub(crate) fn wider<'t>(
        &self,
        types: impl IntoIterator<Item = &'t SqlType>,
    ) -> Result<SqlType> {
        self.coercion()
            .wider_of(types)
            .ok_or_else(|| self.mismatch("DATA_DIFF_TYPES", "the values have no common type"))
    }

    /// Checks that there is one fitting argument for each of `params`.
    pub(crate) fn takes(&self, params: &[Param]) -> Result<Signature> {
        self.takes_some(params, params.len())
    }

    /// Checks the arguments, of which those after the first `required` may be left out.
    pub(crate) fn takes_some(&self, params: &[Param], required: usize) -> Result<Signature> {
        self.count(required..=params.len())?;
        let types = params
            .iter()
            .take(self.arguments.len())
            .enumerate()
            .map(|(i, param)| self.coerce(i, param));
        Ok(self.cast_to(types.collect::<Result<_>>()?))
    }

    /// Checks some arguments that are followed by any number of the same kind.
    pub(crate) fn takes_many(&self, first: &[Param], rest: &Param) -> Result<Signature> {
        let params = first
            .iter()
            .chain(std::iter::repeat(rest))
            .take(self.arguments.len().max(first.len()));
        self.takes(&params.cloned().collect::<Vec<_>>())
    }

    /// A signature of types that the caller has checked.
    pub(crate) fn cast_to(&self, types: Vec<SqlType>) -> Signature {
        let traits = self.traits();
        Signature::new(types)
            .with_traits(&traits)
            .gives_null_if(traits.mode == EvalMode::BySession && self.is_legacy())
    }
}
