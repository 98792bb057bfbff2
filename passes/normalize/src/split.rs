//! Splits a statement around the instance that overwrites what all its neighbours read.
//!
//!   before: S[k, j] : 0 <= j < n   { d[j] = f(d[j], d[k]) }
//!   after:  the same for j < k, for j = k and for j > k
//!
//! The first and last parts carry no dependence along j. (Griebl, Feautrier and Lengauer, "Index Set Splitting", 2000.)

use hedra_bridge::Pass;
use hedra_isl::{Dim, PwAff, Set};
use hedra_poly::{Statement, replace_statements, transform};

const MOST_PIECES: usize = 9;

pub static SPLIT: Pass = Pass {
    name: "poly-split",
    summary: "Split statements around the row or column that all their other instances read",
    options: &[],
    run: |root, _| {
        transform(root, None, "poly-split", |scop| {
            let mut split = |statement: Statement| statement.split(&regions(&statement, &scop.assumed));
            scop.body = replace_statements(std::mem::take(&mut scop.body), &mut split);
        })
    },
};

fn regions(statement: &Statement, assumed: &Set) -> Vec<Set> {
    let (touches, mut regions) = (statement.touches(), vec![statement.domain.clone()]);
    let innermost =
        |function: &PwAff| (0..statement.domain.rank()).rfind(|&level| function.involves_dims(Dim::In, level, 1));
    let exists = |part: &Set| !part.intersect_params(assumed).is_empty();
    for store in touches.iter().filter(|touch| touch.writes && !statement.has_loop() && statement.order.is_some()) {
        for load in touches.iter().filter(|touch| !touch.writes && !touch.conditional && touch.array == store.array) {
            let subscripts = store.access.element.outputs().into_iter().zip(load.access.element.outputs());
            let differing: Vec<_> = subscripts.filter(|(written, read)| !written.is_equal(read)).collect();
            let [(written, read)] = &differing[..] else { continue };
            let sides = [written.lt_set(read), written.eq_set(read), read.lt_set(written)];
            let crosses = innermost(read) < innermost(written)
                && sides.iter().all(|side| exists(&side.intersect(&statement.domain)));
            if crosses && regions.len() * sides.len() <= MOST_PIECES {
                regions = regions.iter().flat_map(|region| sides.iter().map(|side| region.intersect(side))).collect();
            }
        }
    }
    regions
}
