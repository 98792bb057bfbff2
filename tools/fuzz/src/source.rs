//! Formatting of generated source.

/// Indents the statements of a C, C++ or Fortran function body, one on each line of `text`.
pub fn indent_lines(text: &str) -> String {
    let mut depth = 1;
    let indent_line = |line: &str| {
        depth -= usize::from(["}", "end ", "else"].iter().any(|prefix| line.starts_with(prefix)));
        let indented = format!("{}{line}\n", "  ".repeat(depth));
        let opens_fortran_block = ["do ", "where ", "else"].iter().any(|prefix| line.starts_with(prefix));
        depth += usize::from(opens_fortran_block || line.ends_with('{') || line.ends_with(" then"));
        indented
    };
    text.lines().map(indent_line).collect()
}
