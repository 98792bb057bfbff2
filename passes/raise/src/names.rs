//! Names for parameters and arrays. The program's own text reaches isl only as plain identifiers.

use crate::facts::Facts;

impl Facts {
    /// A new name like `wanted` that isl reads as a plain identifier, and that nothing generated has.
    pub fn fresh_name(&mut self, wanted: &str, otherwise: &str) -> String {
        const KEYWORDS: &str =
            "exists and or implies not infty infinity nan min max rat true false ceild floord mod ceil floor";
        let word: String = wanted.chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '_').take(24).collect();
        let generated = word.len() > 1
            && word.starts_with(['c', 'i', 'o', 'e', 'S'])
            && word[1..].starts_with(|c: char| c.is_ascii_digit());
        let stem = match () {
            _ if !word.starts_with(|c: char| c.is_ascii_alphabetic()) => otherwise.to_string(),
            _ if generated || KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(&word)) => {
                format!("{otherwise}_{word}")
            }
            _ => word,
        };
        let mut names = std::iter::once(stem.clone()).chain((1..).map(|number| format!("{stem}_{number}")));
        names.find(|name| self.used_names.insert(name.clone())).expect("the names never run out")
    }
}
