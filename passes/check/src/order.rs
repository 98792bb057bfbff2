//! Accesses to one element, one of them a write, must run in their original order, unless both are the same
//! atomic update.

use crate::storage::Effective;
use crate::{Fault, forbid};
use hedra_poly::{Role, Scop, Storage};

pub fn check<'a>(scop: &Scop, accesses: &[Effective<'a, '_>]) -> Result<(), Fault<'a>> {
    for first in accesses {
        for second in accesses.iter().filter(|second| second.array == first.array && (first.writes || second.writes)) {
            if first.atomic.is_none() || first.atomic != second.atomic {
                ordered(scop, first, second)?;
            }
        }
    }
    Ok(())
}

fn ordered<'a>(scop: &Scop, first: &Effective<'a, '_>, second: &Effective<'a, '_>) -> Result<(), Fault<'a>> {
    let (a, b) = (first.owner.statement, second.owner.statement);
    let (Some(earlier), Some(later)) = (&a.order, &b.order) else { return Ok(()) };
    let shared = first.performer.shared_depth(second.performer);
    let is_private = |role| role == Role::Block && scop.arrays[&first.array].storage == Storage::Block;
    // An outer loop that runs as in the original order keeps what it carries in that order.
    let keeps_order = |&level: &usize| {
        let role = first.performer.loops[level].role;
        let [own, other] = [first, second].map(|access| access.owner.as_written.get(level));
        own.is_some() && own == other && (!role.is_concurrent() || is_private(role))
    };
    let kept = (0..shared).take_while(keeps_order).count();
    let pairs = first.elements.meets(&second.elements).intersect_params(&scop.assumed);
    let mut pairs = first.owner.agreeing(second.owner, pairs, 0..kept).intersect(&earlier.lex_lt_map(later)).coalesce();
    let commute = first.update.is_some() && first.update == second.update;
    let reversed = format!("the schedule reverses two accesses to '{}'", first.array);
    for level in kept..shared {
        if pairs.is_empty() {
            return Ok(());
        }
        let (from, to, role) = (&a.time[level], &b.time[level], first.performer.loops[level].role);
        if is_private(role) {
            // Each block has its own.
        } else if first.performer.loops[level].combines {
            // No thread's accumulator holds the element's value.
            let what = format!("a loop that combines updates to '{}' also accesses it another way", first.array);
            return if commute { Ok(()) } else { forbid(pairs.wrap(), b, &what) };
        } else if role.is_concurrent() {
            let apart = pairs.intersect(&from.lt_map(to).union(&from.gt_map(to)));
            forbid(apart.wrap(), b, &format!("a {role} loop carries a dependence through '{}'", first.array))?;
        } else if !commute {
            forbid(pairs.intersect(&from.gt_map(to)).wrap(), b, &reversed)?;
        }
        pairs = pairs.intersect(&from.eq_map(to));
    }
    let in_order = first.performer.position < second.performer.position
        || (commute && first.performer.position != second.performer.position);
    if in_order { Ok(()) } else { forbid(pairs.wrap(), b, &reversed) }
}
