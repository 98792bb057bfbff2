//! Estimates, at run time, how much work some loops hold.

use crate::Emitter;
use hedra_bridge::{Builder, Value};
use hedra_isl::Ast;
use hedra_poly::{Arith, Role};

impl Emitter<'_> {
    /// About how many scalar or vector instructions `ast` runs, judged by the middle iteration of each loop.
    pub fn work(&self, b: Builder, ast: &Ast) -> Value {
        match ast {
            Ast::Instance { statement, .. } => {
                // The rows of a register tile share their loads.
                let is_tile = matches!(self.loops[..], [.., rows, lanes] if (rows.role, lanes.role) == (Role::Unrolled, Role::Vector));
                b.int((self.code.statements[statement].work() / if is_tile { 3 } else { 1 }).max(1))
            }
            Ast::If { condition, then, otherwise } => {
                let otherwise = otherwise.as_ref().map_or(b.int(0), |side| self.work(b, side));
                b.select(self.bindings.test(b, condition), self.work(b, then), otherwise)
            }
            Ast::Mark { name, body } => self.below(name).work(b, body),
            Ast::For { depth, .. } => {
                let lanes = if self.loops[*depth].role == Role::Vector { self.lane_count(*depth) } else { 1 };
                let vectors = b.apply("arith.divsi", &[b.add(self.trips(b, ast), b.int(lanes - 1)), b.int(lanes)]);
                b.mul(vectors, self.work_per_trip(b, ast))
            }
            _ => ast.children().into_iter().fold(b.int(0), |sum, child| b.add(sum, self.work(b, child))),
        }
    }

    /// The iterations of an `Ast::For`, but at least 1.
    pub fn trips(&self, b: Builder, header: &Ast) -> Value {
        let [first, end, step] = self.range(b, header);
        b.max(b.apply("arith.divsi", &[b.sub(end, first), step]), b.int(1))
    }

    fn work_per_trip(&self, b: Builder, header: &Ast) -> Value {
        self.at_middle_iteration(b, header).work(b, header.children()[0])
    }

    /// This emitter inside the middle iteration of an `Ast::For`.
    pub fn at_middle_iteration(&self, b: Builder, header: &Ast) -> Self {
        let [first, end, _] = self.range(b, header);
        self.counting(header, b.apply("arith.shrsi", &[b.add(first, b.sub(end, b.int(1))), b.int(1)]))
    }
}
