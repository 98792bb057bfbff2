//! Turns a model into `scf` loops, `vector` ops and a run-time guard, for any target.
//!
//! A target's lowering calls [`lower`], places the arrays, and emits the [`Code`] with a [`Backend`] of its own
//! for the loops that it shares out. This crate makes no scheduling decisions and knows no threads.

mod body;
mod branch;
mod code;
mod emit;
mod footprint;
mod guard;
mod held;
mod host;
mod instance;
mod lane_integers;
mod lanes;
mod overlap;
mod placement;
mod predicate;
mod print;
mod reshape;
mod row;
mod sliding;
mod transposed;
mod work;
mod yaml;

pub use code::{Code, without_far_bounds};
pub use emit::{Backend, Emitter, Sequential};
pub use footprint::Footprint;
pub use guard::{Guarded, LeastWork, if_separate, lower, lower_without_overlap_test, scans_arrays};
pub use host::{call, declare, keeping_errno, module_of, text_constant, trace};
pub use placement::{Placement, Step};
pub use print::{PRINT, loops_text, show as expression_text};
