//! Marks the arrays that lie in memory which, as the nest function says, nothing reads afterwards.

use hedra_bridge::{Op, Value};
use hedra_poly::Scop;

const DEAD: &str = "hedra.dead";

pub fn mark(mut scop: Scop, function: Op) -> Scop {
    let Some(positions) = function.attr(DEAD) else { return scop };
    function.remove_attr(DEAD);
    let arguments = function.body().arguments();
    let dead: Vec<_> = positions.elements().iter().filter_map(|at| arguments.get(at.as_int()? as usize)).collect();
    let source =
        |address: &Value| address.defining_op().filter(|op| op.is("llvm.getelementptr")).map(|op| op.operand(0));
    // The rows of a table are other memory.
    for array in scop.arrays.values_mut().filter(|array| array.table_rank == 0) {
        array.dead = std::iter::successors(array.base, source).any(|address| dead.contains(&&address));
    }
    scop.write();
    scop
}
