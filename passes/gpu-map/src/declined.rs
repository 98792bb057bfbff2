//! Why a nest gets no GPU version.

use crate::{exact, libdevice};
use anyhow::Result;
use hedra_bridge::Op;
use hedra_isl::Failure;
use hedra_poly::{Access, Operation, Scop, abandon, within_budget};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StaysOnCpu {
    /// An op or a function that has more than one right answer.
    Inexact(String),
    /// A libm function that the program does not allow to be approximate.
    ExactCall(String),
    SetsErrno(String),
    NoLibdevice(String),
    Indirect,
    RepeatedStore,
    NoParallelLoop,
    /// Rows behind pointers, with a conditional load of an element that the program may never touch.
    UncoveredLoad(String),
    Unmapped,
    BeyondLimit(&'static str),
    Analysis(Failure),
}

impl fmt::Display for StaysOnCpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Indirect => {
                write!(f, "data chooses the elements that it accesses, and their range is not known")
            }
            Self::RepeatedStore => {
                write!(f, "it stores inside a loop whose length depends on data; store after that loop")
            }
            Self::Inexact(name) => write!(f, "a GPU would not round '{name}' as the CPU does"),
            Self::ExactCall(name) => {
                write!(
                    f,
                    "{}; -ffast-math, or -fapprox-func with -fno-math-errno, allows that",
                    Self::Inexact(name.clone())
                )
            }
            Self::SetsErrno(name) => write!(f, "'{name}' would not set errno on a GPU; add -fno-math-errno"),
            Self::NoLibdevice(name) => {
                write!(f, "'{name}' needs libdevice; install the CUDA toolkit, or name its folder with --cuda-path")
            }
            Self::NoParallelLoop => write!(f, "every loop carries a dependence"),
            Self::UncoveredLoad(array) => {
                write!(
                    f,
                    "'{array}' is read under a condition on data, so copying it could fault; read it before the test"
                )
            }
            Self::Unmapped => write!(f, "its loops are not mapped to blocks and threads"),
            Self::BeyondLimit(what) => write!(f, "it is beyond a GPU's limit on {what}"),
            Self::Analysis(failure) => failure.fmt(f),
        }
    }
}

/// Runs `plan` within the budget. If it declines, the `poly.scop` is removed with a remark.
pub fn planned<T>(op: Op, plan: impl FnOnce() -> Result<T, StaysOnCpu>) -> Result<Option<T>> {
    let outcome = within_budget(plan).unwrap_or_else(|failure| Err(StaysOnCpu::Analysis(failure)));
    Ok(outcome.map_err(|reason| abandon(op, reason)).ok())
}

pub fn check_operations(scop: &Scop) -> Result<(), StaysOnCpu> {
    let repeats_store = |statement: &&hedra_poly::Statement| {
        statement.inner_loops().into_iter().flatten().any(|position| statement.body[position].is_store())
    };
    if scop.statements().iter().any(repeats_store) {
        return Err(StaysOnCpu::RepeatedStore);
    }
    let is_unbounded = |access: &Access| {
        let array = &scop.arrays[&access.array()];
        array.table_rank > 0 || array.unmeasured
    };
    scop.statements().iter().flat_map(|statement| &statement.body).try_for_each(|step| match &step.operation {
        _ if step.index().and(step.access()).is_some_and(is_unbounded) => Err(StaysOnCpu::Indirect),
        Operation::Call { callee, sets_errno } => libdevice::check_call(scop.op, callee, *sets_errno),
        Operation::Pure { name, .. } if exact::is_inexact(name) => Err(StaysOnCpu::Inexact(name.clone())),
        _ => Ok(()),
    })
}
