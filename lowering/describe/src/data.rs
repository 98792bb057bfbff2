//! What a nest asks of its data: the guard's tests, and how many bytes it touches.

use crate::spelling::Spelling;
use hedra_isl::{Dim, Expr, Operator, Set};
use hedra_loops::{expression_text, without_far_bounds};
use hedra_poly::{Scop, Storage};
use indexmap::IndexMap;
use serde_json::{Value, json};

/// The elements of each of the program's arrays that are written, or else read.
fn touched(scop: &Scop, writes: bool) -> IndexMap<String, Set> {
    let mut touched = IndexMap::<String, Set>::new();
    for statement in scop.statements().into_iter().filter(|statement| statement.order.is_some()) {
        for touch in statement.touches().into_iter().filter(|touch| touch.writes == writes) {
            let original = touch.access.original();
            let name = original.name(Dim::Out).unwrap_or_default();
            if scop.arrays.get(&name).is_some_and(|array| array.storage == Storage::Program) {
                let elements = original.intersect_domain(&statement.domain).range().remove_divs();
                touched.entry(name).and_modify(|all| *all = all.union(&elements).coalesce()).or_insert(elements);
            }
        }
    }
    touched
}

/// The guard's tests in words, but for limits that no real size comes near.
pub fn checks(scop: &Scop, spelling: &Spelling) -> Vec<String> {
    let sizes = Expr::of_set(&without_far_bounds(&scop.assumed).coalesce(), &scop.assumed.universe());
    let mut checks = Vec::from_iter((sizes != Expr::Int(1)).then(|| spelling.apply(&expression_text(&sizes))));
    let (written, read) = (touched(scop, true), touched(scop, false));
    let quoted = |name: &String| format!("'{}'", spelling.apply(name));
    let with_rows: Vec<_> = written.keys().filter(|name| scop.arrays[*name].rank() > 1).map(quoted).collect();
    if !with_rows.is_empty() {
        checks.push(format!("the rows of {} do not run into each other", with_rows.join(", ")));
    }
    let mut others: Vec<_> = read.keys().filter(|name| !written.contains_key(*name)).map(quoted).collect();
    let own = || scop.arrays.iter().filter(|(_, array)| array.storage == Storage::Program);
    if own().any(|(name, _)| !written.contains_key(name) && !read.contains_key(name)) {
        others.push("any size or pointer that is read".into());
    }
    let (changed, others) = (written.keys().map(quoted).collect::<Vec<_>>().join(", "), others.join(" or "));
    match (written.len(), others.is_empty()) {
        (0, _) | (1, true) => {}
        (1, false) => checks.push(format!("{changed} does not overlap {others}")),
        (_, true) => checks.push(format!("{changed} do not overlap")),
        (_, false) => checks.push(format!("{changed} do not overlap each other or {others}")),
    }
    let indices = own().filter_map(|(_, array)| array.indexed_by.as_ref());
    checks.extend(indices.map(|(index, _)| format!("{} holds no negative index", quoted(index))));
    checks
}

/// Formulas for the boxes around what is read and what is written. Null if data decides them.
pub fn bytes(scop: &Scop, spelling: &Spelling) -> Value {
    if scop.arrays.values().any(hedra_poly::Array::has_open_cells) {
        return Value::Null;
    }
    let [read, written] = [false, true].map(|writes| spelling.apply(&formula(scop, spelling, &touched(scop, writes))));
    json!({ "read": read, "written": written })
}

fn formula(scop: &Scop, spelling: &Spelling, touched: &IndexMap<String, Set>) -> String {
    /// The formula is simplified for sizes from here up, where borders no longer meet.
    const LARGE: i64 = 16;
    let mut terms = IndexMap::<Vec<Expr>, i64>::new();
    for (name, elements) in touched {
        let some = scop.assumed.intersect(&elements.params());
        let large = (0..some.dim(Dim::Param)).fold(some, |sizes, at| {
            Some(sizes.lower_bound(Dim::Param, at, LARGE)).filter(|large| !large.is_empty()).unwrap_or(sizes)
        });
        if large.is_empty() {
            continue;
        }
        let (elements, array) = (elements.intersect_params(&large), &scop.arrays[name]);
        let (mut factors, mut constant) = (Vec::new(), array.element.bytes() * array.cell);
        for dimension in 0..elements.rank() {
            let extent = elements.dim_max(dimension).sub(&elements.dim_min(dimension)).offset(1);
            match Expr::of_function(&extent, &large) {
                Expr::Int(count) => constant = constant.saturating_mul(count),
                variable => factors.push(variable),
            }
        }
        factors.sort_by_cached_key(|factor| spelling.apply(&expression_text(factor)));
        let sum = terms.entry(factors).or_default();
        *sum = sum.saturating_add(constant);
    }
    terms.sort_by_cached_key(|factors, _| std::cmp::Reverse(factors.len()));
    let join = |operator| move |left, right| Expr::Op(operator, vec![left, right]);
    let products = terms.into_iter().map(|(factors, by)| factors.into_iter().fold(Expr::Int(by), join(Operator::Mul)));
    expression_text(&products.reduce(join(Operator::Add)).unwrap_or(Expr::Int(0)))
}
