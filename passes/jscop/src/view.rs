//! The accesses of a model in the order, and under the names, that a file gives them.

use hedra_bridge::Value;
use hedra_isl::{Dim, Map};
use hedra_poly::{Scop, Statement};

pub struct Entry {
    pub writes: bool,
    pub array: String,
    /// In the statement's body. Polly also lists the read of a scalar from before the nest, which has none.
    pub position: Option<usize>,
}

pub fn file_name(array: &str) -> String {
    if array.starts_with("MemRef") { array.into() } else { format!("MemRef_{array}") }
}

/// If `value` is an input of the nest: the program's value that it was made from, and the constant that was added,
/// unless an unknown offset was. Polly's parameters and arrays are those earlier values.
pub fn origin(scop: &Scop, value: Value) -> Option<(String, Option<i64>)> {
    if let Some(cast) = value.defining_op() {
        return origin(scop, (cast.is("llvm.freeze") || cast.is("arith.extsi")).then(|| cast.operand(0))?);
    }
    let at = value.scope()?.body().arguments().iter().position(|&argument| argument == value)?;
    let note = crate::notes(scop.op, "polly.origins").into_iter().nth(at)?;
    note.rsplit_once('+').map(|(root, offset)| (root.replace('.', "_"), offset.parse().ok()))
}

/// What raising noted of a statement's accesses.
fn outline(scop: &Scop, statement: &Statement) -> String {
    let (notes, name) = (crate::notes(scop.op, "polly.outline"), statement.name());
    notes.iter().find_map(|line| line.strip_prefix(&name)?.strip_prefix(' ')).unwrap_or_default().into()
}

/// { instance -> instance in a file whose statement has `rank` loops }. Polly gives a block move no loops of its own.
pub fn in_file(scop: &Scop, statement: &Statement, rank: usize) -> Option<Map> {
    let own = statement.domain.rank().checked_sub(rank)?;
    let outer =
        statement.domain.universe().identity().project_out(Dim::Out, rank, own).named(Dim::Out, &statement.name());
    (own == 0 || outline(scop, statement).split(' ').any(|word| word == "block")).then_some(outer)
}

/// In the order that raising noted, or else in that of the body.
pub fn entries(scop: &Scop, statement: &Statement) -> Vec<Entry> {
    let (note, mut rest) = (outline(scop, statement), statement.touches());
    let listed = |array: &str| note.split(' ').any(|word| word.split_once(':').is_some_and(|(_, own)| own == array));
    let entry =
        |touch: hedra_poly::Touch| Entry { writes: touch.writes, array: touch.array, position: Some(touch.position) };
    let mut entries = Vec::new();
    for word in note.split_whitespace() {
        let scalar = word.split_once(':').map(|(kind, array)| (kind == "write", array));
        let found = rest.iter().position(|touch| match scalar {
            Some(wanted) => wanted == (touch.writes, &touch.array),
            None => !listed(&touch.array) && (touch.writes || word != "block"),
        });
        let unstored = scalar.map(|(writes, array)| Entry { writes, array: array.into(), position: None });
        entries.extend(found.map(|at| entry(rest.remove(at))).or(unstored));
    }
    entries.into_iter().chain(rest.into_iter().map(entry)).collect()
}
