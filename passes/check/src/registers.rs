//! An element that is held across a loop must have one register, and no other access in that loop.

use crate::{Fault, Placed, forbid};
use hedra_poly::Scop;

pub fn check<'a>(scop: &Scop, all: &[Placed<'a>]) -> Result<(), Fault<'a>> {
    for placed in all {
        if let Some(depth) = placed.loops.iter().position(|outer| outer.combines) {
            one_element(scop, placed, depth)?;
        }
        let Some(depth) = placed.loops.iter().position(|outer| outer.holds) else { continue };
        for held in placed.statement.touches().iter().filter(|touch| touch.access.held) {
            for other in all.iter().filter(|other| placed.shared_depth(other) > depth) {
                for touch in other
                    .statement
                    .touches()
                    .iter()
                    .filter(|touch| touch.array == held.array && (touch.writes || held.writes))
                {
                    let mut clashes = placed.agreeing(
                        other,
                        held.elements.meets(&touch.elements).intersect_params(&scop.assumed),
                        0..depth,
                    );
                    if other.position == placed.position
                        && touch.access.held
                        && touch.access.element.is_equal(&held.access.element)
                    {
                        let copies = (depth..placed.loops.len())
                            .filter(|&level| placed.loops[level].role != hedra_poly::Role::Sequential);
                        clashes = clashes.subtract(&placed.agreeing(other, clashes.clone(), copies));
                    }
                    forbid(
                        clashes.wrap(),
                        placed.statement,
                        &format!("a held element of '{}' is also accessed another way", held.array),
                    )?;
                }
            }
        }
    }
    Ok(())
}

/// The threads of a loop that combines have one accumulator each, so all its updates must be to one element.
fn one_element<'a>(scop: &Scop, placed: &Placed<'a>, depth: usize) -> Result<(), Fault<'a>> {
    let (statement, domain) = (placed.statement, &placed.statement.domain);
    let together = placed.agreeing(placed, domain.to_all(domain).intersect_params(&scop.assumed), 0..depth);
    statement.touches().iter().filter(|touch| touch.writes).try_for_each(|store| {
        let what = format!("a loop combines updates to several elements of '{}'", store.array);
        forbid(together.subtract(&store.elements.meets(&store.elements)).wrap(), statement, &what)
    })
}
