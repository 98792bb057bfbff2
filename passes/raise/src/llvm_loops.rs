//! Reads one natural loop: sorts its phis into counters, cycles and scalars, and reads its body.

use crate::llvm_ops::{gep_parts, is_exact};
use crate::nest::{NodeId, scalar_of};
use crate::polynomial::Polynomial;
use crate::read_llvm::{Reader, passed};
use crate::{Raised, refuse};
use hedra_bridge::{Op, Value};
use hedra_poly::{Declined, Scalar};
use indexmap::IndexMap;

/// One term of what a counter gains in an iteration.
struct Increment {
    amount: Result<i64, Value>,
    scale: i64,
}

pub fn constant(value: Value) -> Option<i64> {
    value.defining_op().filter(|op| op.is("llvm.mlir.constant"))?.int("value")
}

pub fn is_flag(value: Value) -> bool {
    value.defining_op().is_some_and(|op| op.is("llvm.zext") && Scalar::of(op.operand(0).kind()) == Some(Scalar::BOOL))
}

impl Reader<'_> {
    /// The values that a phi goes round, if it is swapped with others or toggled.
    fn cycle(&mut self, position: usize, phis: &[Value], nexts: &[Value], starts: &[NodeId]) -> Option<Vec<NodeId>> {
        let (phi, start) = (phis[position], starts[position]);
        if let Some(op) = nexts[position].defining_op() {
            let toggled = match (op.name().as_str(), &op.operands()[..]) {
                ("llvm.xor", &[value, mask]) if value == phi => ("arith.xori", constant(mask)?),
                ("llvm.sub", &[sum, value]) if value == phi => ("arith.subi", constant(sum)?),
                _ => return None,
            };
            let (scalar, first) = (self.nest.nodes[start].scalar, self.nest.as_int(start)?);
            let second = if toggled.0 == "arith.xori" { toggled.1 ^ first } else { toggled.1.wrapping_sub(first) };
            return Some(vec![start, self.nest.int(second, scalar)]);
        }
        let turns = std::iter::successors(Some(position), |&at| phis.iter().position(|&other| other == nexts[at]));
        let turns: Vec<_> = turns.take(phis.len() + 1).collect();
        let period = 1 + turns[1..].iter().position(|&at| at == position)?;
        Some(turns[..period].iter().map(|&at| starts[at]).collect())
    }

    /// If `next` is `phi` plus terms from outside the loop: those, and whether no sum wraps.
    fn increments(&self, phi: Value, mut next: Value) -> Option<(Vec<Increment>, bool)> {
        let known = |value: Value| self.values.contains_key(&value) || self.blocks[0].arguments().contains(&value);
        let amount = |value: Value| constant(value).map(Ok).or(known(value).then_some(Err(value)));
        let (mut increments, mut exact) = (Vec::new(), true);
        while next != phi {
            let op = next.defining_op()?;
            let operands = op.operands();
            let (rest, amount, scale) = match op.name().as_str() {
                // Rust's inclusive range adds a flag that is true whenever the loop goes on, which is checked later.
                "llvm.add"
                    if operands[0] == phi
                        && increments.is_empty()
                        && is_flag(operands[1])
                        && !self.nest.lessons.scalar_phis.contains(&phi) =>
                {
                    (operands[0], Ok(1), 1)
                }
                "llvm.add" if known(operands[0]) => (operands[1], amount(operands[0])?, 1),
                "llvm.add" => (operands[0], amount(operands[1])?, 1),
                "llvm.or" if op.has("isDisjoint") => (operands[0], amount(operands[1])?, 1),
                "llvm.sub" => (operands[0], amount(operands[1])?, -1),
                "llvm.getelementptr" => {
                    let (size, index) = gep_parts(op)?;
                    (operands[0], index.map(Ok).or_else(|| amount(operands[1]))?, size)
                }
                _ => return None,
            };
            exact &= is_exact(op);
            increments.push(Increment { amount, scale });
            next = rest;
        }
        Some((increments, exact))
    }

    /// What `phi` gains in each iteration, if that is fixed, and whether it never wraps.
    pub fn step(&mut self, phi: Value, next: Value) -> Raised<Option<(NodeId, bool)>> {
        let Some(((increments, exact), (scalar @ Scalar::Int(2..), _))) =
            self.increments(phi, next).zip(scalar_of(phi))
        else {
            return Ok(None);
        };
        let known = increments.iter().filter_map(|term| Some(term.amount.ok()?.wrapping_mul(term.scale)));
        let mut step = self.nest.int(known.fold(0, i64::wrapping_add), scalar);
        for (value, scale) in increments.iter().filter_map(|term| Some((term.amount.err()?, term.scale))) {
            let (amount, scale) = (self.node(value)?, self.nest.int(scale, scalar));
            let amount = self.nest.resize(amount, scalar, false);
            let term = self.nest.op("arith.muli", None, &[amount, scale], scalar, exact);
            step = self.nest.op("arith.addi", None, &[step, term], scalar, exact);
        }
        Ok(Some((step, exact)))
    }

    /// Whether `next` is `phi` plus constants, some added in inner loops; if so, whether no sum wraps.
    fn runs_on(&self, phi: Value, next: Value, seen: &mut Vec<Value>) -> Option<bool> {
        if next == phi || seen.contains(&next) {
            return Some(true);
        }
        seen.push(next);
        if let Some(op) = next.defining_op() {
            let adds_constant = op.operands().get(1).is_none_or(|&amount| constant(amount).is_some());
            let rest = ((op.is("llvm.add") || op.is("llvm.getelementptr")) && adds_constant).then(|| op.operand(0))?;
            return Some(self.runs_on(phi, rest, seen)? && is_exact(op));
        }
        let block = self
            .blocks
            .iter()
            .position(|block| block.arguments().contains(&next))
            .filter(|_| !self.values.contains_key(&next))?;
        let position = self.blocks[block].arguments().iter().position(|&argument| argument == next)?;
        let incoming = self.cfg.predecessors[block].iter().flat_map(|&from| {
            let edges = self.cfg.successors[from]
                .iter()
                .zip(passed(self.blocks[from].terminator().expect("a block has a terminator")));
            edges.filter(|&(&to, _)| to == block).map(|(_, arguments)| arguments[position])
        });
        incoming
            .collect::<Vec<_>>()
            .into_iter()
            .try_fold(block != 0, |exact, value| Some(self.runs_on(phi, value, seen)? && exact))
    }

    /// Reads the open loop's body for a trial, to find what each of `running` gains in the first iteration.
    fn gains(&mut self, index: usize, running: &[(Value, Value)]) -> Raised<Vec<Option<Polynomial>>> {
        let (progress, here, edges) = (self.nest.progress(), self.nest.here, self.edges.clone());
        let known = self.values.len();
        self.level(Some(index))?;
        let header = self.cfg.loops[index].header;
        self.nest.here = self.edges.get(&header).and_then(|edges| edges.last()).map_or(here, |back| back.place);
        let gains = running.iter().map(|&(phi, next)| self.gain(phi, next)).collect();
        self.nest.discard_since(progress);
        self.values.truncate(known);
        (self.nest.here, self.edges) = (here, edges);
        gains
    }

    fn gain(&mut self, phi: Value, next: Value) -> Raised<Option<Polynomial>> {
        let (from, to) = (self.node(phi)?, self.node(next)?);
        Ok(self.nest.fixed_distance(from, to))
    }

    /// The branch that closes a loop, and what it passes to the phis.
    pub fn back_edge(&self, index: usize) -> (Op, Vec<Value>) {
        let (header, latch) = (self.cfg.loops[index].header, self.cfg.loops[index].latches[0]);
        let closing = self.blocks[latch].terminator().expect("a block has a terminator");
        let position = self.cfg.successors[latch].iter().position(|&to| to == header).unwrap_or(0);
        (closing, passed(closing).swap_remove(position))
    }

    pub fn affine_loop(&mut self, index: usize, starts: &[NodeId]) -> Raised<()> {
        let found = &self.cfg.loops[index];
        let (header, latch) = (found.header, found.latches[0]);
        let ((closing, nexts), phis) = (self.back_edge(index), self.blocks[header].arguments());
        let steps = phis.iter().zip(&nexts).map(|(&phi, &next)| self.step(phi, next)).collect::<Raised<Vec<_>>>()?;
        let cycles: Vec<_> = (0..phis.len()).map(|position| self.cycle(position, &phis, &nexts, starts)).collect();
        let carried: Vec<_> =
            (0..phis.len()).filter(|&position| steps[position].is_none() && cycles[position].is_none()).collect();
        let may_run = |position: usize| {
            let is_scalar = self.nest.lessons.scalar_phis.contains(&phis[position]);
            Some((position, self.runs_on(phis[position], nexts[position], &mut Vec::new()).filter(|_| !is_scalar)?))
        };
        let running: IndexMap<_, _> = carried.iter().copied().filter_map(may_run).collect();
        let mut variables = IndexMap::new();
        for &position in carried.iter().filter(|position| !running.contains_key(*position)) {
            let variable = self.nest.new_variable(self.nest.nodes[starts[position]].scalar);
            self.nest.assign(variable, starts[position]);
            variables.insert(position, variable);
        }

        // Of the counters that step by one, the dimension is one that rises, and then one that the loop tests.
        let tested = |position: usize| {
            [phis[position], nexts[position]].iter().flat_map(|value| value.users()).any(|user| user.is("llvm.icmp"))
        };
        let unit = |position: usize| {
            let (step, exact) = steps[position].filter(|_| !self.nest.nodes[starts[position]].is_pointer)?;
            Some((position, self.nest.as_int(step).filter(|step| step.abs() == 1)?, exact))
        };
        let primary = (0..phis.len()).filter_map(unit).min_by_key(|&(position, step, _)| (step < 0, !tested(position)));
        let primary = primary.filter(|_| !crate::granularity::counts_from_zero(closing));
        let counter = self.nest.open_loop(
            primary.map(|(position, step, _)| (starts[position], step)),
            primary.is_some_and(|(.., exact)| exact),
        );
        for (position, &phi) in phis.iter().enumerate() {
            let node = match (counter, steps[position]) {
                (Some(counter), _) if primary.is_some_and(|(chosen, ..)| chosen == position) => counter,
                (_, Some((step, exact))) => self.nest.induction(starts[position], step, exact),
                (_, None) if let Some(values) = &cycles[position] => {
                    match self.nest.rotation(self.nest.current_loop(), values) {
                        Some(node) => node,
                        None => return refuse(self.nest.location, Declined::DataDependentExit),
                    }
                }
                (_, None) if running.contains_key(&position) => starts[position],
                (_, None) => self.nest.read(variables[&position]),
            };
            self.values.insert(phi, node);
        }

        let pairs: Vec<_> = running.keys().map(|&position| (phis[position], nexts[position])).collect();
        let gains = if pairs.is_empty() { Vec::new() } else { self.gains(index, &pairs)? };
        for ((&position, &exact), gain) in running.iter().zip(&gains) {
            let step = self.nest.polynomial_node(&gain.clone().unwrap_or_default());
            let step = self.nest.resize(step, self.nest.nodes[starts[position]].scalar, exact);
            self.values.insert(phis[position], self.nest.induction(starts[position], step, exact));
        }

        self.level(Some(index))?;
        let Some(back) = self.edges.swap_remove(&header).and_then(|mut edges| edges.pop()) else {
            return refuse(self.nest.location, Declined::IrregularControlFlow);
        };
        self.nest.here = back.place;
        for position in (0..phis.len()).filter(|&position| steps[position].is_some()) {
            let Some(flag) =
                nexts[position].defining_op().and_then(|op| op.operands().pop()).filter(|&last| is_flag(last))
            else {
                continue;
            };
            let flag = self.node(flag)?;
            let is_set = self.nest.signed_function(flag).map(|value| value.non_zero_set());
            if !is_set.is_some_and(|set| self.nest.places[back.place].domain.is_subset(&set)) {
                self.nest.lessons.scalar_phis.insert(phis[position]);
            }
        }
        for (&(phi, next), gain) in pairs.iter().zip(gains) {
            if gain.is_none() || self.gain(phi, next)? != gain {
                self.nest.lessons.scalar_phis.insert(phi);
            }
        }
        let exits: Vec<_> = self
            .edges
            .iter()
            .filter(|(to, _)| !found.blocks.contains(to))
            .flat_map(|(_, edges)| edges)
            .filter(|edge| found.blocks.contains(&edge.from))
            .cloned()
            .collect();
        // A loop that is left only at its latch updates its scalars in the last iteration too.
        let leaves_at_latch = exits.iter().all(|edge| edge.from == latch);
        let places: Vec<_> = exits.iter().map(|edge| edge.place).collect();
        self.nest.here =
            if leaves_at_latch { self.nest.join(&[&places[..], &[back.place]].concat()) } else { back.place };
        let (mut finals, depth) = (Vec::new(), found.depth);
        for (&position, &variable) in &variables {
            let next = self.node(nexts[position])?;
            self.nest.assign(variable, next);
            finals.push((if leaves_at_latch { next } else { self.values[&phis[position]] }, variable));
        }
        self.nest.location = [closing.location(), self.nest.location]
            .into_iter()
            .find(|place| place.file_and_line().is_some())
            .unwrap_or(self.nest.location);
        let outside = self.nest.close_loop(back.place, &places)?;
        for (node, variable) in finals {
            self.nest.survives_in(node, variable, depth);
        }
        for edge in self.edges.values_mut().flatten() {
            if let Some(position) =
                places.iter().position(|&place| place == edge.place && found.blocks.contains(&edge.from))
            {
                edge.place = outside[position];
            }
        }
        Ok(())
    }
}
