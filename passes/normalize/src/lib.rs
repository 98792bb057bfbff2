//! Removes from a model what only its spelling demands: affine conditions inside statements, storage that is
//! reused, and rows that hold up all the others. Keeps the order of all that does not commute, and knows no hardware.

mod atomic;
mod histogram;
mod if_convert;
mod merge;
mod privatize;
mod reduce;
mod simplify;
mod split;
mod spread;

pub use atomic::ATOMICS;
pub use if_convert::IF_CONVERT;
pub use privatize::PRIVATIZE;
pub use reduce::PARTIAL_SUMS;
pub use simplify::SIMPLIFY;
pub use split::SPLIT;
