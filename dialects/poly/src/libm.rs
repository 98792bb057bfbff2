//! The libm functions that a statement may call, and the allocators that a nest does without.

/// With C++'s `new[]` and `delete[]`.
pub const ALLOCATORS: [&str; 3] = ["malloc", "calloc", "_Znam"];
pub const DEALLOCATORS: [&str; 3] = ["free", "_ZdaPv", "_ZdaPvm"];

/// What a function can set errno to.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Errno {
    Never,
    Domain,
    Range,
    Either,
}

/// For a function on doubles or its `f` twin: the former's name, and its errors as glibc's manual pages list
/// them. None of them has an error when every argument is 0.5.
pub fn find(name: &str) -> Option<(&'static str, Errno)> {
    const FUNCTIONS: [(Errno, &[&str]); 4] = [
        (Errno::Never, &["tanh", "atan", "asinh", "cbrt"]),
        (Errno::Domain, &["sqrt", "sin", "cos", "tan", "asin", "acos", "fmod"]),
        (Errno::Range, &["exp", "exp2", "exp10", "expm1", "sinh", "cosh", "erf", "erfc", "hypot", "atan2"]),
        (Errno::Either, &["log", "log2", "log10", "log1p", "pow", "atanh"]),
    ];
    let all = FUNCTIONS.into_iter().flat_map(|(errno, names)| names.iter().map(move |&known| (known, errno)));
    all.into_iter().find(|&(known, _)| name == known || name.strip_suffix('f') == Some(known))
}

/// Followed by a rank, it stands in a nest for Fortran's assignment to an allocatable. It takes the target's
/// descriptor, the source's address and element size, and its lower bound, extent and stride in each dimension.
pub const ASSIGN: &str = "hedra.assign.";
