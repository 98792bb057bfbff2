//! Shares out the phis and ops of a nest function among statements, and names those after their blocks.

use super::function::Function;
use super::{Granularity, identifier};
use hedra_bridge::{Op, Value};
use indexmap::IndexMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// The block, and the position among its arguments.
    Phi(usize, usize),
    Op(Op),
}

pub struct Statement {
    pub name: String,
    /// One block, or those of a region, entry first.
    pub blocks: Vec<usize>,
    /// What is not just counting.
    pub steps: Vec<Step>,
}

impl Step {
    pub fn result(self, function: &Function) -> Option<Value> {
        match self {
            Step::Phi(block, position) => Some(function.blocks[block].argument(position)),
            Step::Op(op) => op.results().pop(),
        }
    }

    fn is_any(self, names: &[&str]) -> bool {
        matches!(self, Step::Op(op) if names.contains(&op.name().as_str()))
    }
}

impl Function {
    pub fn partition(&self, granularity: Granularity) -> Vec<Statement> {
        let (order, mut statements) = (self.order(None), Vec::<Statement>::new());
        for (at, &block) in order.iter().enumerate() {
            let name = format!("Stmt_{}", identifier(&self.block_names[block]));
            if statements.last().is_some_and(|region| region.blocks.contains(&block)) {
                continue;
            } else if let Some(exit) = self.region_exit(block) {
                let blocks: Vec<_> = order[at..].iter().copied().take_while(|&inner| inner != exit).collect();
                let steps = |&inner: &usize| [self.steps(inner), vec![Step::Op(self.last(inner))]].concat();
                let (name, steps) =
                    (format!("{name}__TO__{}", identifier(&self.block_names[exit])), blocks.iter().flat_map(steps));
                statements.push(Statement { name, steps: steps.collect(), blocks });
            } else if granularity == Granularity::Block {
                statements.push(Statement { name, blocks: vec![block], steps: self.steps(block) });
            } else {
                statements.extend(self.independent_parts(block, &name));
            }
        }
        statements
    }

    /// Where the two sides meet again, if `block` branches on data.
    fn region_exit(&self, block: usize) -> Option<usize> {
        let on_data = self.cfg.normal_successors(block).count() > 1 && !self.is_recomputed(self.last(block).operand(0));
        self.cfg.join_after(block).filter(|_| on_data)
    }

    fn steps(&self, block: usize) -> Vec<Step> {
        let mut ops = self.blocks[block].ops();
        ops.pop();
        let all = (0..self.phis(block).len()).map(|at| Step::Phi(block, at)).chain(ops.into_iter().map(Step::Op));
        all.filter(|step| !step.result(self).is_some_and(|value| self.counted.contains(&value))).collect()
    }

    /// The parts of a block that share no value and keep the order of its memory accesses, and then one for the
    /// phis of the next blocks. The part with the first store has the block's own name.
    fn independent_parts(&self, block: usize, name: &str) -> Vec<Statement> {
        let steps = self.steps(block);
        let mut class: Vec<_> = (0..steps.len()).collect();
        let join = |class: &mut [usize], a: usize, b: usize| {
            let (from, to) = (class[a], class[b]);
            class.iter_mut().filter(|own| **own == from).for_each(|own| *own = to);
        };
        for (at, &step) in steps.iter().enumerate() {
            let used = match step {
                Step::Op(op) => op.operands(),
                Step::Phi(_, position) => self
                    .incoming(block, position)
                    .into_iter()
                    .filter(|edge| edge.0 == block)
                    .map(|edge| edge.1)
                    .collect(),
            };
            for value in used {
                if let Some(source) = steps.iter().position(|other| other.result(self) == Some(value)) {
                    join(&mut class, at, source);
                }
            }
        }
        let accessing =
            ["llvm.load", "llvm.store", "llvm.call", "llvm.intr.memset", "llvm.intr.memcpy", "llvm.intr.memmove"];
        let ordered: Vec<_> = (0..steps.len()).filter(|&at| steps[at].is_any(&accessing)).collect();
        for (count, &at) in ordered.iter().enumerate() {
            let first = ordered.iter().position(|&earlier| class[earlier] == class[at]).unwrap_or(count);
            ordered[first..count].iter().for_each(|&between| join(&mut class, between, at));
        }

        let mut parts: IndexMap<_, Vec<_>> = ordered.iter().map(|&at| (class[at], Vec::new())).collect();
        steps.iter().zip(class).for_each(|(&step, class)| parts.entry(class).or_default().push(step));
        let writes = |part: &Vec<Step>| part.iter().any(|step| step.is_any(&accessing[1..]));
        let (main, count) = (parts.values().position(writes).unwrap_or(0), parts.len());
        let named = |(at, steps): (usize, Vec<Step>)| {
            let name = match at {
                _ if at == main => name.to_string(),
                _ if at == count => format!("{name}_last"),
                0..26 => format!("{name}_{}", char::from(b'a' + at as u8)),
                _ => format!("{name}_{at}"),
            };
            Statement { name, blocks: vec![block], steps }
        };
        parts.into_values().chain([Vec::new()]).enumerate().map(named).collect()
    }
}
