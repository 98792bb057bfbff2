//! Tells which accesses run along the same row of an array, and how far apart.

use crate::instance::Site;
use hedra_isl::{Expr, Operator};
use indexmap::IndexMap;

/// All of an access's subscripts but the part of the last that is `offset + slope * counter`.
#[derive(Clone, PartialEq)]
pub struct Row {
    array: String,
    pub outer: Vec<Expr>,
    terms: IndexMap<Expr, i64>,
}

impl Site<'_> {
    /// The row, the offset and the slope, if the counter at `depth` does not change the row.
    pub fn along_row(&self, depth: usize) -> Option<(Row, i64, i64)> {
        let ((last, outer), mut terms) = (self.subscripts.split_last()?, IndexMap::new());
        add_terms(&mut terms, last, 1)?;
        let [offset, slope] = [Expr::Int(1), Expr::Counter(depth)].map(|term| terms.swap_remove(&term).unwrap_or(0));
        let stays = !terms.keys().chain(outer).any(|expr| expr.uses(depth));
        stays.then(|| (Row { array: self.array.clone(), outer: outer.into(), terms }, offset, slope))
    }
}

/// Adds `factor * expr` to a sum, whose constant is the term `1`.
fn add_terms(sum: &mut IndexMap<Expr, i64>, expr: &Expr, factor: i64) -> Option<()> {
    let (term, factor) = match expr {
        Expr::Int(value) => (Expr::Int(1), factor.checked_mul(*value)?),
        Expr::Op(operator, operands) => match (operator, &operands[..]) {
            (Operator::Neg, [a]) => return add_terms(sum, a, -factor),
            (Operator::Add, [a, b]) => return add_terms(sum, a, factor).and(add_terms(sum, b, factor)),
            (Operator::Sub, [a, b]) => return add_terms(sum, a, factor).and(add_terms(sum, b, -factor)),
            (Operator::Mul, [Expr::Int(by), a]) => return add_terms(sum, a, factor.checked_mul(*by)?),
            _ => (expr.clone(), factor),
        },
        _ => (expr.clone(), factor),
    };
    let entry = sum.entry(term).or_default();
    *entry = entry.checked_add(factor)?;
    Some(())
}
