//! Raising at Polly's granularity, so that a JSCoP file fits the model.
//!
//!   before: body: x = a[i]; br latch     latch: s = phi(x); b[i] = s
//!   after:  Stmt_body: MemRef_s__phi[] = a[i]     Stmt_latch: b[i] = MemRef_s__phi[]
//!
//! A statement is a basic block, an independent part of one, or a region under a branch on data ([`partition`]).
//! Values pass between statements in scalars ([`demote`]). Both work on the nest function before it is read: they
//! label its ops, and the reader keeps what has one label together ([`labelled`]). Loops count from 0.

mod demote;
mod function;
mod labelled;
mod partition;

pub use labelled::Labelled;

use anyhow::bail;
use hedra_bridge::Op;

/// On an op, the name of its statement.
const STATEMENT: &str = "hedra.statement";
/// On a cast with no operand or no result, the scalar that it reads or writes.
const SCALAR: &str = "hedra.scalar";
/// On a nest function, LLVM's names for what is in it.
const LABELS: &str = "hedra.labels";
const REGION: &str = "polly.region";

/// The values of Polly's `-polly-stmt-granularity`.
#[derive(Clone, Copy, PartialEq)]
pub enum Granularity {
    Block,
    IndependentScalars,
}

impl Granularity {
    pub fn named(name: &str) -> anyhow::Result<Self> {
        match name {
            "bb" => Ok(Self::Block),
            "scalar-indep" => Ok(Self::IndependentScalars),
            _ => bail!("'{name}' is not a granularity: use bb or scalar-indep"),
        }
    }
}

/// Prepares a nest function for reading, and notes on it what JSCoP needs beyond the model.
pub fn impose(nest: Op, granularity: Option<Granularity>) {
    if let Some(granularity) = granularity
        && let Some(function) = function::Function::of(nest)
    {
        let outline = demote::demote(&function, &function.partition(granularity));
        let b = hedra_bridge::Builder::before(nest);
        nest.set_attr(REGION, b.string(&function.region_name()));
        nest.set_attr("polly.origins", b.strings(&function.origins));
        nest.set_attr("polly.outline", b.strings(outline));
    }
    nest.remove_attr(LABELS);
}

/// Whether the dimension of the loop that `latch` closes is its number of finished iterations.
pub fn counts_from_zero(latch: Op) -> bool {
    latch.parent().is_some_and(|nest| nest.has(REGION))
}

/// A name as isl can read it.
fn identifier(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}
