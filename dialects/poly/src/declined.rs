//! Why a nest stays as written.

use hedra_isl::Failure;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Declined {
    /// The op, or a description of what cannot be modelled.
    Unsupported(String),
    IrregularControlFlow,
    DataDependentExit,
    DataDependentSubscript,
    DataDependentError,
    CostlyInspection,
    UnsafeInspection,
    MovingBase,
    MixedElementTypes(String),
    MixedErrnoCodes,
    /// What must hold for the model to be right never does.
    ImpossibleAssumption,
    TooLarge {
        what: &'static str,
        limit: usize,
    },
    HugeCoefficients,
    SingleLoop,
    ShortLoops,
    AlwaysSmall,
    NothingToGain,
    Analysis(Failure),
}

impl fmt::Display for Declined {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unsupported(what) => write!(f, "{what} is not supported"),
            Self::IrregularControlFlow => write!(f, "control flow enters a loop from its side"),
            Self::DataDependentExit => write!(f, "the loop's trip count is not an affine function of outer values"),
            Self::DataDependentSubscript => write!(f, "a subscript is not an affine function of the loop counters"),
            Self::DataDependentError => {
                write!(f, "an error exit depends on data that cannot be tested before the nest")
            }
            Self::CostlyInspection => write!(f, "testing its indices first would take about as long as the nest"),
            Self::UnsafeInspection => write!(f, "a store could overwrite the data that must be tested first"),
            Self::MovingBase => write!(f, "an array's address changes inside the nest"),
            Self::MixedElementTypes(array) => write!(f, "the same bytes of '{array}' are accessed as different types"),
            Self::MixedErrnoCodes => write!(f, "libm calls may set errno to different codes; -fno-math-errno frees it"),
            Self::ImpossibleAssumption => write!(f, "its integers wrap, or an error exit is taken, at every size"),
            Self::TooLarge { what, limit } => write!(f, "it has more than {limit} {what}"),
            Self::HugeCoefficients => write!(f, "its loop bounds could overflow 64 bits"),
            Self::SingleLoop => write!(f, "a single loop is left to LLVM's vectoriser"),
            Self::ShortLoops => write!(f, "all its loops but one are so short that LLVM unrolls them"),
            Self::AlwaysSmall => write!(f, "its loops never hold enough work to pay"),
            Self::NothingToGain => write!(f, "its dependences allow no tiles, vectors or threads"),
            Self::Analysis(failure) => failure.fmt(f),
        }
    }
}
