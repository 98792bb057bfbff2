//! The few things that the drivers read from the compiler's own flags.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

/// Flags whose meaning a loop transformation would change, or that leave out the C library. A `*` ends a prefix.
const SKIP_REASONS: [(&str, &str); 6] = [
    ("-fsanitize=*", "a sanitizer is on"),
    ("-fsanitize-coverage* --coverage -coverage -fprofile-arcs -ftest-coverage", "coverage is being measured"),
    (
        "-fprofile-generate* -fprofile-instr-generate* -fcs-profile-generate* -finstrument-function* -pg -p",
        "this is a profile build",
    ),
    ("-frounding-math -ffp-model=strict", "the rounding mode may change"),
    (
        "-ftrapping-math -ffp-exception-behavior=strict -ffp-exception-behavior=maytrap",
        "floating-point exceptions are observed",
    ),
    ("-ffreestanding -nostdlib -nodefaultlibs -nolibc", "new code needs the C library"),
];

/// The arguments of a command, with response files expanded.
pub struct CompilerFlags<'a>(pub Vec<&'a OsStr>);

impl<'a> CompilerFlags<'a> {
    /// Whether any of the space-separated `patterns` is given.
    pub fn has_any(&self, patterns: &str) -> bool {
        let matches = |argument: &OsStr, pattern: &str| match pattern.strip_suffix('*') {
            Some(prefix) => argument.as_bytes().starts_with(prefix.as_bytes()),
            None => argument == pattern,
        };
        patterns.split(' ').any(|pattern| self.0.iter().any(|argument| matches(argument, pattern)))
    }

    /// What follows `prefix` in the last argument that starts with it.
    pub fn get_joined_value(&self, prefix: &str) -> Option<&'a OsStr> {
        self.0
            .iter()
            .rev()
            .find_map(|argument| argument.as_bytes().strip_prefix(prefix.as_bytes()))
            .map(OsStr::from_bytes)
    }

    /// The argument after the last `flag`.
    pub fn get_separate_value(&self, flag: &str) -> Option<&'a OsStr> {
        self.0.array_windows().rfind(|[first, _]| *first == flag).map(|[_, value]| *value)
    }

    /// Why the command's sources are left to the compiler.
    pub fn find_skip_reason(&self) -> Option<&'static str> {
        let level = self.get_joined_value("-O").and_then(OsStr::to_str).unwrap_or_default();
        if level != "fast" && !level.parse().is_ok_and(|level: u32| level >= 2) {
            return Some("Hedra needs -O2 or -O3");
        }
        SKIP_REASONS.iter().find(|(patterns, _)| self.has_any(patterns)).map(|&(_, reason)| reason)
    }
}
