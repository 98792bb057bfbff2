//! Loops inside a statement, whose trip counts only data can tell.
//!
//! The body stays a flat list. A loop is [`Operation::Repeat`], its [`Operation::Carried`] values, other
//! instructions, and [`Operation::Again`]. After it, a result from inside is that of the last round, and zero if the
//! loop did not run. Every access inside has a condition, so analyses see it as one that may happen.

use crate::{Arith, Operand, Operation, Statement};
use hedra_bridge::{Builder, Type, Value};
use std::ops::Range;

/// What estimates take for the rounds of such a loop.
pub const USUAL_ROUNDS: i64 = 32;

/// The end of one round of a loop.
pub struct Round {
    pub again: Value,
    /// The carried values for the next round.
    pub next: Vec<Value>,
    /// The loop's results, if this round is the last.
    pub last: Vec<Value>,
}

/// Builds a round from an i1 that is true, and the carried values.
pub type RoundBuilder<'a> = &'a mut dyn FnMut(Builder, Value, &[Value]) -> Round;

/// Builds a loop from its condition, its first carried values and the types of its results.
pub type LoopBuilder = fn(Builder, Value, &[Value], &[Type], RoundBuilder) -> Vec<Value>;

/// Builds the instruction at a position from its operands.
type StepBuilder<'a> = &'a mut dyn FnMut(Builder, usize, &[Value]) -> Option<Value>;

/// A [`LoopBuilder`] for `scf.while`.
pub fn do_while(b: Builder, enter: Value, starts: &[Value], results: &[Type], round: RoundBuilder) -> Vec<Value> {
    let carried: Vec<_> = starts.iter().map(|start| start.kind()).collect();
    let passed = [&carried, results].concat();
    let branch = |b: Builder, entered: bool| {
        if !entered {
            return results.iter().map(|&kind| b.zero(kind)).collect();
        }
        let op = b.op("scf.while", starts).results(&passed).region(&carried).region(&passed).build();
        let (body, back) = (op.body(), op.blocks(1)[0]);
        let Round { again, next, last } = round(b.inside(body), b.inside(body).boolean(true), &body.arguments());
        b.inside(body).op("scf.condition", &[vec![again], next, last].concat()).build();
        b.inside(back).op("scf.yield", &back.arguments()[..starts.len()]).build();
        op.results().split_off(starts.len())
    };
    b.choose(enter, results, branch).results()
}

impl Statement {
    pub fn has_loop(&self) -> bool {
        self.body.iter().any(|step| matches!(step.operation, Operation::Repeat))
    }

    /// The positions of each loop, inner ones first.
    pub fn inner_loops(&self) -> Vec<Range<usize>> {
        let (mut open, mut found) = (Vec::new(), Vec::new());
        for (position, step) in self.body.iter().enumerate() {
            match step.operation {
                Operation::Repeat => open.push(position),
                Operation::Again => found.extend(open.pop().map(|start| start..position + 1)),
                _ => {}
            }
        }
        found
    }

    /// About how long an instance takes, in simple instructions.
    pub fn work(&self) -> i64 {
        let loops = self.inner_loops();
        let depth = |position| loops.iter().filter(|inner| inner.contains(&position)).count().min(3);
        let weight = |position: usize| self.body[position].estimate_cost();
        (0..self.body.len()).map(|position| weight(position) * USUAL_ROUNDS.pow(depth(position) as u32)).sum()
    }

    /// The positions of the values that the loop at `open` carries.
    pub(crate) fn carried(&self, open: usize) -> Range<usize> {
        let count = self.body[open + 1..].iter().take_while(|step| matches!(step.operation, Operation::Carried));
        open + 1..open + 1 + count.count()
    }

    /// Builds the body: loops with `repeat`, and all else with `step`.
    pub fn build(&self, b: Builder, repeat: LoopBuilder, step: StepBuilder) {
        let results = vec![None; self.body.len()];
        Walk { statement: self, loops: self.inner_loops(), results, repeat, step }.run(b, 0..self.body.len());
    }
}

struct Walk<'a, 'b> {
    statement: &'a Statement,
    loops: Vec<Range<usize>>,
    results: Vec<Option<Value>>,
    repeat: LoopBuilder,
    step: StepBuilder<'b>,
}

impl Walk<'_, '_> {
    fn result(&self, position: usize) -> Value {
        self.results[position].expect("operands have results")
    }

    fn operands(&self, position: usize) -> Vec<Value> {
        let value = |operand: &Operand| match *operand {
            Operand::Local(earlier) => self.result(earlier),
            Operand::Outer(value) => value,
        };
        self.statement.body[position].operands.iter().map(value).collect()
    }

    fn run(&mut self, b: Builder, mut positions: Range<usize>) {
        while let Some(position) = positions.next() {
            if let Some(inner) = self.loops.iter().find(|inner| inner.start == position).cloned() {
                positions.start = inner.end;
                self.inner_loop(b, inner);
            } else {
                let operands = self.operands(position);
                self.results[position] = (self.step)(b, position, &operands);
            }
        }
    }

    fn inner_loop(&mut self, b: Builder, inner: Range<usize>) {
        let (body, carried) = (&self.statement.body, self.statement.carried(inner.start));
        let later = body[inner.end..].iter().flat_map(|step| step.inputs());
        let escaping: indexmap::IndexSet<_> = later.filter(|input| inner.contains(input)).collect();
        let kinds: Vec<_> = escaping.iter().map(|&position| b.kind(body[position].kind)).collect();
        let starts: Vec<_> = carried.clone().flat_map(|position| self.operands(position)).collect();
        let (enter, repeat) = (self.operands(inner.start)[0], self.repeat);
        let results = repeat(b, enter, &starts, &kinds, &mut |b, running, values| {
            let heads = (inner.start..).zip([&running].into_iter().chain(values));
            heads.for_each(|(position, &value)| self.results[position] = Some(value));
            self.run(b, carried.end..inner.end - 1);
            let (ends, last) = (self.operands(inner.end - 1), escaping.iter().map(|&position| self.result(position)));
            Round { again: ends[0], next: ends[1..].into(), last: last.collect() }
        });
        escaping.into_iter().zip(results).for_each(|(position, value)| self.results[position] = Some(value));
    }
}
