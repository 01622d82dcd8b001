use crate::{session::Run, *};
use std::sync::Arc;
use tenon_frontend::{bind::BoundQuery, syntax::*};
pub struct Diagnosis;
impl Diagnosis {
    pub fn into_outcome(self) -> Outcome {
        Outcome::Done(None)
    }
}
pub(crate) fn has_assertions(query: &BoundQuery) -> bool {
    query.plan.any(&mut |plan| matches!(&plan.node, tenon_plan::Node::Hint(h) if matches!(h.kind, tenon_plan::HintKind::AssertUnique | tenon_plan::HintKind::AssertMatched)))
}
pub(crate) fn check_assertions(_: &BoundQuery, _: &Arc<Run>) -> Result<()> {
    Err(Error::unsupported("assertions"))
}
pub(crate) fn no_last_query() -> Error {
    Error::unsupported("DIAGNOSE")
}
pub(crate) fn summarize(_: &Query, _: &[Field], _: &Arc<Run>) -> Result<Rows> {
    Err(Error::unsupported("SUMMARIZE"))
}
impl Run {
    pub fn diagnose(self: &Arc<Self>, _: &Query) -> Result<Diagnosis> {
        Err(no_last_query())
    }
}
