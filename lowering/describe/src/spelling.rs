//! Gives a model's parameters and arrays the names that the source has for them, where extraction found those.

use hedra_bridge::{Op, Value};
use hedra_poly::Scop;
use indexmap::IndexMap;

/// From the model's names to the source's.
pub struct Spelling(IndexMap<String, String>);

impl Spelling {
    pub fn of(scop: &Scop) -> Self {
        let mut names = IndexMap::<String, String>::new();
        let Some(function) = scop.op.ancestors().find(|outer| outer.has("hedra.function")) else { return Self(names) };
        let key = format!("{}.spelling", function.text("sym_name").unwrap_or_default());
        let entries = function.parent().and_then(|module| module.attr(&key)).map_or(Vec::new(), |list| list.elements());
        let entries: Vec<_> = entries.into_iter().filter_map(|entry| entry.as_text()).collect();
        let by_path: IndexMap<_, _> = entries.iter().filter_map(|entry| entry.split_once(' ')).collect();
        let arrays = scop.arrays.iter().filter_map(|(name, array)| Some((name, array.base?)));
        for (name, value) in scop.parameters.iter().map(|(name, &value)| (name, value)).chain(arrays) {
            let Some(&spelt) = path(value, function).and_then(|path| by_path.get(path.as_str())) else { continue };
            let is_taken = scop.parameters.contains_key(spelt) || scop.arrays.contains_key(spelt);
            if !is_taken && !names.values().any(|other| other == spelt) {
                names.insert(name.clone(), spelt.into());
            }
        }
        Self(names)
    }

    /// Respells each name in a formula or in loops.
    pub fn apply(&self, text: &str) -> String {
        let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let respell = |piece: &'_ str| {
            let word = piece.trim_end_matches(is_separator);
            format!("{}{}", self.0.get(word).map_or(word, String::as_str), &piece[word.len()..])
        };
        text.split_inclusive(is_separator).map(respell).collect()
    }
}

/// How `value` is reached from the arguments of `function`, as `hedra-llvm-ir` writes that: `2`, or `2+8*` for a load.
fn path(value: Value, function: Op) -> Option<String> {
    let Some(op) = value.defining_op() else {
        return function.body().arguments().iter().position(|&it| it == value).map(|input| input.to_string());
    };
    match op.name().as_str() {
        "llvm.freeze" | "llvm.inttoptr" | "arith.extsi" | "arith.extui" => path(op.operand(0), function),
        // A load that is made only where the original makes it.
        "scf.if" => path(*op.body().terminator()?.operands().first()?, function),
        "llvm.load" => {
            let (pointer, offset) = address(op.operand(0))?;
            Some(format!("{}+{offset}*", path(pointer, function)?))
        }
        _ => None,
    }
}

/// A pointer, and the bytes that were added to it.
fn address(value: Value) -> Option<(Value, i64)> {
    let Some(op) = value.defining_op().filter(|op| op.is("llvm.getelementptr")) else { return Some((value, 0)) };
    let (pointer, offset) = address(op.operand(0))?;
    Some((pointer, offset.checked_add(constant(*op.operands().get(1)?)?)?))
}

fn constant(value: Value) -> Option<i64> {
    let op = value.defining_op()?;
    if op.is("arith.muli") { constant(op.operand(0))?.checked_mul(constant(op.operand(1))?) } else { op.int("value") }
}
