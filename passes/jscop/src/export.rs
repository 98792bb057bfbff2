//! Writes a model in Polly's schema.

use crate::file::TYPES;
use crate::shape::Shape;
use crate::view::{Entry, entries, file_name};
use hedra_isl::{Dim, Map};
use hedra_poly::{Scop, Statement};
use indexmap::IndexSet;
use serde_json::{Value, json};

pub fn export(scop: &Scop, region: &str) -> Value {
    let statements = scop.statements();
    let used: IndexSet<_> =
        statements.iter().flat_map(|statement| entries(scop, statement)).map(|entry| entry.array).collect();
    let declare = |name: &String| {
        let array = scop.arrays.get(name)?;
        let (sizes, kind) = (Shape::of(name, array).sizes(), TYPES.iter().find(|kind| kind.1 == array.element)?.0);
        (!sizes.is_empty()).then(|| json!({ "name": file_name(name), "sizes": sizes, "type": kind }))
    };
    let show = |map: &Map| map.wrap().aligned_with(&scop.assumed).unwrap().to_string();
    let describe = |(statement, schedule): (&&Statement, Map)| {
        let access = |entry: &Entry| json!({ "kind": if entry.writes { "write" } else { "read" }, "relation": show(&relation(scop, statement, entry)) });
        json!({
            "accesses": entries(scop, statement).iter().map(access).collect::<Value>(),
            "domain": statement.domain.aligned_with(&scop.assumed).to_string(),
            "name": statement.name(),
            "schedule": show(&schedule),
        })
    };
    json!({
        "arrays": used.iter().filter_map(declare).collect::<Value>(),
        "context": scop.assumed.to_string(),
        "name": region,
        "statements": statements.iter().zip(crate::schedule::flatten(&scop.body)).map(describe).collect::<Value>(),
    })
}

fn relation(scop: &Scop, statement: &Statement, entry: &Entry) -> Map {
    let element = match entry.position.and_then(|position| statement.body[position].access()) {
        Some(access) => access.element.then(&Shape::of(&entry.array, &scop.arrays[&entry.array]).from_model),
        None => statement.domain.universe().to_nothing(),
    };
    element.named(Dim::Out, &file_name(&entry.array))
}
