//! Holds a transformed model against the original program, which each statement's `order` and each access's `was`
//! describe. Shares no logic with the passes that transform: it uses isl and the model alone.
//!
//! - [`storage`]: every read sees the write that it saw, and the program gets the same final values.
//! - [`order`]: accesses to one element keep their order, and never run at once.
//! - [`registers`]: what is held in a register is touched through that register only.

mod order;
mod registers;
mod storage;

use hedra_bridge::{Op, Pass};
use hedra_isl::{Map, PwAff, Set};
use hedra_poly::{Loop, Node, Scop, Statement, abandon_for_parts, within_budget};

pub static CHECK: Pass = Pass {
    name: "poly-check",
    summary: "Fail if a nest's schedule or storage changes what the program computes",
    options: &[],
    run: |root, _| root.find("poly.scop").into_iter().try_for_each(check),
};

/// A statement with its place in the tree.
struct Placed<'a> {
    statement: &'a Statement,
    loops: Vec<&'a Loop>,
    /// Its position among all statements, in the order of the text.
    position: usize,
    /// For each of the outer loops that is also the next in its `order`, the constant that comes before it there.
    as_written: Vec<i64>,
}

/// What is wrong, at which statement.
type Fault<'a> = (&'a Statement, String);

fn check(op: Op) -> anyhow::Result<()> {
    let scop = Scop::read(op)?;
    let verdict = within_budget(|| {
        let mut placed = Vec::new();
        place(&scop.body, &mut Vec::new(), &mut placed);
        let accesses = storage::check(&scop, &placed)?;
        order::check(&scop, &accesses)?;
        registers::check(&scop, &placed)
    });
    match verdict {
        Ok(verdict) => verdict.map_err(|(statement, message)| statement.location.error(message)),
        Err(failure) => {
            abandon_for_parts(op, failure);
            Ok(())
        }
    }
}

fn place<'a>(nodes: &'a [Node], loops: &mut Vec<&'a Loop>, placed: &mut Vec<Placed<'a>>) {
    for node in nodes {
        match node {
            Node::Statement(statement) => placed.push(Placed {
                statement,
                loops: loops.clone(),
                position: placed.len(),
                as_written: as_written(statement),
            }),
            Node::Loop(inner) => {
                loops.push(inner);
                place(&inner.body, loops, placed);
                loops.pop();
            }
        }
    }
}

fn as_written(statement: &Statement) -> Vec<i64> {
    let order = statement.order.as_ref().map(Map::outputs).unwrap_or_default();
    let same =
        |([place, counter], value): (&[PwAff; 2], &PwAff)| place.as_constant().filter(|_| counter.is_equal(value));
    order.as_chunks().0.iter().zip(&statement.time).map_while(same).collect()
}

impl Placed<'_> {
    /// How many loops are around both.
    fn shared_depth(&self, other: &Self) -> usize {
        self.loops.iter().zip(&other.loops).take_while(|&(&a, &b)| std::ptr::eq(a, b)).count()
    }

    /// Narrows { own instance -> instance of `other` } to the pairs that agree on the loops at `levels`.
    fn agreeing(&self, other: &Self, pairs: Map, levels: impl IntoIterator<Item = usize>) -> Map {
        levels.into_iter().fold(pairs, |pairs, level| {
            pairs.intersect(&self.statement.time[level].eq_map(&other.statement.time[level]))
        })
    }
}

/// Fails with one point of `offenders`, if it has any.
fn forbid<'a>(offenders: Set, statement: &'a Statement, what: &str) -> Result<(), Fault<'a>> {
    if offenders.is_empty() { Ok(()) } else { Err((statement, format!("{what}, as at {}", offenders.example()))) }
}
