//! Passes each value that one statement computes and another uses through a scalar, and labels the ops.
//!
//! A phi's scalar is written at the end of each block that leads to it. A region writes it once, with the phi's own
//! value, whichever way it is left. Accesses are listed in the order in which this finds them, which is Polly's.

use super::function::{Function, is_constant};
use super::partition::{Statement, Step};
use super::{SCALAR, STATEMENT, identifier};
use hedra_bridge::{Builder, Op, Value};
use indexmap::{IndexMap, IndexSet};

const CAST: &str = "builtin.unrealized_conversion_cast";

/// The new ops of one statement.
#[derive(Default)]
struct Traffic {
    /// By the value that each stands for.
    reads: IndexMap<Value, Op>,
    writes: IndexMap<String, Op>,
    /// `read:SCALAR`, `write:SCALAR`, `*` for the next access to an array, or `block` for a block move's write.
    accesses: Vec<String>,
}

struct Demoter<'a> {
    function: &'a Function,
    statements: &'a [Statement],
    /// The statement that computes each value.
    owners: IndexMap<Value, usize>,
    traffic: Vec<Traffic>,
    scalars: IndexSet<(Value, &'static str)>,
}

/// Returns an outline: each block's name, and after it a line for each of its statements, with their accesses.
pub fn demote(function: &Function, statements: &[Statement]) -> IndexSet<String> {
    let results = |(index, statement): (usize, &Statement)| {
        statement.steps.iter().filter_map(|step| Some((step.result(function)?, index))).collect::<Vec<_>>()
    };
    let mut demoter = Demoter {
        function,
        statements,
        owners: statements.iter().enumerate().flat_map(results).collect(),
        traffic: statements.iter().map(|_| Traffic::default()).collect(),
        scalars: IndexSet::new(),
    };
    for (index, statement) in statements.iter().enumerate() {
        statement.steps.iter().for_each(|&step| demoter.step(index, step));
    }
    (0..statements.len()).for_each(|index| demoter.lay_out(index));
    let mut lines = IndexSet::new();
    for (statement, Traffic { accesses, .. }) in statements.iter().zip(demoter.traffic) {
        lines.extend(statement.blocks.iter().map(|&block| format!("%{}", function.block_names[block])));
        lines.extend((!accesses.is_empty()).then(|| format!("{} {}", statement.name, accesses.join(" "))));
    }
    lines
}

impl Demoter<'_> {
    fn step(&mut self, index: usize, step: Step) {
        match step {
            Step::Op(op) => {
                if op.is("llvm.load") || op.is("llvm.store") {
                    self.traffic[index].accesses.push("*".into());
                }
                match op.name().as_str() {
                    "llvm.intr.memset" => self.traffic[index].accesses.push("block".into()),
                    "llvm.intr.memcpy" | "llvm.intr.memmove" => {
                        self.traffic[index].accesses.extend(["block".into(), "*".into()])
                    }
                    _ => {}
                }
                // What a branch passes on is the business of the phis.
                let used = if op.successors().is_empty() { usize::MAX } else { usize::from(op.is("llvm.cond_br")) };
                for (position, operand) in op.operands().into_iter().enumerate().take(used) {
                    op.set_operand(position, self.value_in(index, operand));
                }
            }
            Step::Phi(block, position) => self.phi(index, block, position),
        }
    }

    fn phi(&mut self, index: usize, block: usize, position: usize) {
        let phi = self.function.blocks[block].argument(position);
        let is_inner = self.statements[index].blocks[0] != block;
        // Polly's region ends before the phis of the exit, and so to it they are values that escape.
        let scalar = self.scalar(phi, if self.function.cfg.successors[block].is_empty() { "" } else { "__phi" });
        for (from, value) in self.function.incoming(block, position) {
            let holds = |&other: &usize| self.statements[other].blocks.contains(&from);
            let last = (0..self.statements.len()).rfind(holds).expect("each block has a statement");
            let source = self.owners.get(&value).copied().filter(holds).unwrap_or(last);
            let mut passed = self.value_in(source, value);
            if self.statements[source].blocks.len() > 1 {
                self.pass_on(from, value, passed);
                passed = phi;
            }
            if !is_inner {
                self.write(source, &scalar, passed);
            }
        }
        if !is_inner {
            self.read(index, &scalar, phi);
        }
    }

    /// Makes the branch that ends `block` pass `new` wherever it passed `old`.
    fn pass_on(&self, block: usize, old: Value, new: Value) {
        let last = self.function.last(block);
        let positions = last.operands().into_iter().enumerate().filter(|&(_, operand)| operand == old);
        positions.for_each(|(position, _)| last.set_operand(position, new));
    }

    /// `value`, as a statement can use it.
    fn value_in(&mut self, index: usize, value: Value) -> Value {
        let is_read = value.defining_op().is_some_and(|op| op.has(SCALAR));
        if is_constant(value) || is_read || self.function.is_recomputed(value) {
            return value;
        } else if let Some(read) = self.traffic[index].reads.get(&value) {
            return read.result();
        }
        let scalar = self.scalar(value, "");
        match self.owners.get(&value).copied() {
            Some(owner) if owner == index => value,
            Some(owner) => {
                self.write(owner, &scalar, value);
                self.read(index, &scalar, value)
            }
            // An argument needs no storage, though Polly lists it.
            None => {
                let (accesses, access) = (&mut self.traffic[index].accesses, format!("read:{scalar}"));
                if !accesses.contains(&access) {
                    accesses.push(access);
                }
                value
            }
        }
    }

    fn scalar(&mut self, value: Value, suffix: &'static str) -> String {
        let name = |value| identifier(self.function.names.get(&value).map_or("", String::as_str));
        let (at, _) = self.scalars.insert_full((value, suffix));
        // `a.b` and `a_b` are different values.
        let clashes = self.scalars.iter().take(at).any(|&(other, own)| own == suffix && name(other) == name(value));
        format!("MemRef_{}{}{suffix}", name(value), if clashes { format!("_{at}") } else { String::new() })
    }

    /// Where a new op waits until [`Self::lay_out`] places it.
    fn builder(&self) -> Builder {
        Builder::before(self.function.last(0))
    }

    fn read(&mut self, index: usize, scalar: &str, value: Value) -> Value {
        let read = self.builder().op(CAST, &[]).string(SCALAR, scalar).results(&[value.kind()]).build();
        self.traffic[index].reads.insert(value, read);
        self.traffic[index].accesses.push(format!("read:{scalar}"));
        read.result()
    }

    fn write(&mut self, index: usize, scalar: &str, value: Value) {
        if !self.traffic[index].writes.contains_key(scalar) {
            let write = self.builder().op(CAST, &[value]).string(SCALAR, scalar).build();
            self.traffic[index].writes.insert(scalar.into(), write);
            self.traffic[index].accesses.push(format!("write:{scalar}"));
        }
    }

    /// Labels a statement's ops and puts them together: reads, steps, writes.
    fn lay_out(&self, index: usize) {
        let (Statement { name, blocks, steps }, traffic) = (&self.statements[index], &self.traffic[index]);
        let ops = steps.iter().filter_map(|step| if let Step::Op(op) = step { Some(*op) } else { None });
        let (reads, writes) = (traffic.reads.values().copied(), traffic.writes.values().copied());
        let end = Builder::before(self.function.last(blocks[0]));
        for op in reads.clone().chain(ops.clone()).chain(writes.clone()) {
            op.set_attr(STATEMENT, end.string(name));
            // A write may have been made before the phi that it takes was read.
            for (position, operand) in op.operands().iter().enumerate().filter(|_| op.has(SCALAR)) {
                let is_own = self.owners.get(operand) == Some(&index);
                if let Some(read) = traffic.reads.get(operand).filter(|_| is_own) {
                    op.set_operand(position, read.result());
                }
            }
        }
        match self.function.cfg.join_after(blocks[0]).filter(|_| blocks.len() > 1) {
            Some(exit) => {
                let in_entry =
                    |op: &Op| op.block() == Some(self.function.blocks[blocks[0]]) && op.successors().is_empty();
                reads.chain(ops.filter(in_entry)).for_each(|op| end.adopt(op));
                writes.rev().for_each(|op| end.at_start(self.function.blocks[exit]).adopt(op));
            }
            None => reads.chain(ops).chain(writes).for_each(|op| end.adopt(op)),
        }
    }
}
