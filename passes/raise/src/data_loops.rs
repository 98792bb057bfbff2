//! Inner loops whose trip counts are not affine. Such a loop has no dimension, and stays whole in one statement.
//!
//!   before: for i { for (p = start[i]; p < start[i + 1]; p++) s += x[column[p]]; }
//!   after:  S0[i] { repeat { s += x[column[p]]; p++ } }, which may read any of column and x
//!
//! It runs exactly when the original's would. Its exits are guards, and the loops inside it are of the same kind.

use crate::llvm_loops::is_flag;
use crate::nest::{Kind, Nest, NodeId, Place, PlaceId};
use crate::polynomial::Polynomial;
use crate::read_llvm::Reader;
use crate::{Raised, refuse};
use hedra_bridge::Value;
use hedra_poly::{Declined, Scalar};
use indexmap::{IndexMap, IndexSet};

/// A deeper nest inside such a loop does better with a model of its own.
const MOST_LEVELS: usize = 2;

pub struct DataLoop {
    /// Each [`Kind::Carried`], with what it gains in a round if that is fixed, and whether it never wraps.
    pub carried: IndexMap<NodeId, Option<(Polynomial, bool)>>,
    /// Its [`Kind::Again`].
    pub again: NodeId,
    /// Whether one of its exits tests a counter.
    pub is_counted: bool,
}

impl Nest {
    /// Whether control is at `place` wherever its domain says.
    pub fn is_certain(&self, place: PlaceId) -> bool {
        let Place { guard, repeat, .. } = self.places[place];
        guard.is_none_or(|guard| Some(guard) == repeat && self.is_certain(self.nodes[guard].place))
    }

    /// What a statement with `node` must also hold, so that the loops around it run whole.
    pub fn frame(&self, node: NodeId) -> Vec<NodeId> {
        let parts = self.data_loops.get(&node).into_iter().flat_map(|inner| {
            let effects = (node..inner.again).filter(|&other| self.is_effect(other));
            inner.carried.keys().copied().chain(effects).chain([inner.again])
        });
        parts.chain(self.place_of(node).repeat).collect()
    }

    /// A key that orders nodes. What was made while a loop was open, but is no part of it, comes before it.
    pub fn turn(&self, node: NodeId) -> (NodeId, bool, NodeId) {
        let is_part = self.place_of(node).repeat.is_some() && !self.nodes[node].is_invariant;
        let around = self.data_loops.iter().filter(|&(&open, inner)| !is_part && open < node && node < inner.again);
        around.map(|(&open, _)| (open, false, node)).min().unwrap_or((node, true, node))
    }
}

impl Reader<'_> {
    /// Reads a loop as an affine one, unless an earlier reading has found that it is not.
    pub fn any_loop(&mut self, index: usize) -> Raised<()> {
        let header = self.cfg.loops[index].header;
        let (starts, learnt) = (self.enter(header)?, self.nest.lessons.data_loops.len());
        if self.nest.places[self.nest.here].repeat.is_some()
            || self.nest.lessons.data_loops.contains(&self.blocks[header])
        {
            return self.data_loop(index, &starts);
        }
        let refusal = match self.affine_loop(index, &starts) {
            Err(refusal) if self.nest.lessons.data_loops.len() == learnt => refusal,
            outcome => return outcome,
        };
        if refusal.reason != Declined::DataDependentExit && !self.is_ended_by_data(index) {
            return Err(refusal);
        } else if self.may_stay_in_a_statement(index) {
            self.nest.lessons.data_loops.insert(self.blocks[header]);
        }
        Err(refusal)
    }

    fn may_stay_in_a_statement(&self, index: usize) -> bool {
        let found = &self.cfg.loops[index];
        let mut inner = self.cfg.loops.iter().filter(|inner| found.blocks.contains(&inner.header));
        found.parent.is_some()
            && inner.all(|inner| inner.depth < found.depth + MOST_LEVELS)
            && !crate::granularity::counts_from_zero(self.back_edge(index).0)
    }

    /// Whether an exit of a loop that was read in part needs data.
    fn is_ended_by_data(&mut self, index: usize) -> bool {
        let exits = self.cfg.exits(index).into_iter().filter(|&(_, to)| !self.cfg.is_error[to]);
        let mut cone: IndexSet<Value> =
            exits.filter_map(|(from, _)| self.blocks[from].terminator()?.operands().first().copied()).collect();
        let mut visited = 0;
        while let Some(&value) = cone.get_index(visited) {
            match (self.values.get(&value), value.defining_op()) {
                (Some(&node), _) if !self.nest.is_free_of_data(node) => return true,
                (None, Some(op)) => cone.extend(op.operands()),
                _ => {}
            }
            visited += 1;
        }
        false
    }

    fn data_loop(&mut self, index: usize, starts: &[NodeId]) -> Raised<()> {
        let (found, before) = (&self.cfg.loops[index], self.nest.here);
        let ((_, nexts), phis) = (self.back_edge(index), self.blocks[found.header].arguments());
        let mut steps = Vec::new();
        for (&phi, &next) in phis.iter().zip(&nexts) {
            let adds_flag = next.defining_op().is_some_and(|op| op.operands().into_iter().any(is_flag));
            steps.push(self.step(phi, next)?.filter(|_| !adds_flag));
        }
        // A pointer that is bumped follows the count of rounds, so that its array is known.
        let bumped: Vec<_> = starts
            .iter()
            .zip(&steps)
            .map(|(&start, step)| step.filter(|_| self.nest.nodes[start].is_pointer))
            .collect();
        let plain: Vec<_> = (0..phis.len()).filter(|&position| bumped[position].is_none()).collect();
        let [zero, one] = [0, 1].map(|value| self.nest.int(value, Scalar::I64));
        let mut heads: Vec<_> = plain.iter().map(|&position| (starts[position], steps[position])).collect();
        heads.extend((plain.len() < phis.len()).then_some((zero, Some((one, true)))));
        let gains: Vec<_> = heads
            .iter()
            .map(|(_, step)| {
                step.and_then(|(step, exact)| Some((self.nest.commit(step, |nest| nest.signed(step))?, exact)))
            })
            .collect();

        let open = self.nest.push(Kind::Repeat, &[], Scalar::BOOL);
        let top = Place { guard: Some(open), repeat: Some(open), ..self.nest.places[before].clone() };
        let top = self.nest.add_place(top);
        self.nest.here = top;
        let carried: Vec<_> = heads
            .iter()
            .map(|&(start, _)| self.nest.push(Kind::Carried, &[start], self.nest.nodes[start].scalar))
            .collect();
        self.values.extend(plain.iter().map(|&position| phis[position]).zip(carried.iter().copied()));
        for (position, (step, _)) in bumped.into_iter().enumerate().filter_map(|(at, step)| Some((at, step?))) {
            self.values.insert(phis[position], self.nest.offset(starts[position], carried[plain.len()], step));
        }

        self.level(Some(index))?;
        let Some(back) = self.edges.swap_remove(&found.header).and_then(|mut edges| edges.pop()) else {
            return refuse(self.nest.location, Declined::IrregularControlFlow);
        };
        self.nest.here = top;
        let mut ends = vec![self.nest.came_by(back.place, top).unwrap_or(open)];
        for &position in &plain {
            ends.push(self.node(nexts[position])?);
        }
        ends.extend(carried.get(plain.len()).map(|&rounds| self.nest.exact("arith.addi", rounds, one)));
        let mut inner = DataLoop { carried: carried.into_iter().zip(gains).collect(), again: open, is_counted: false };
        inner.is_counted = self.nest.ask_for_ranges(open, &inner, ends[0]);
        inner.again = self.nest.push(Kind::Again, &ends, Scalar::BOOL);
        self.nest.data_loops.insert(open, inner);

        self.nest.here = before;
        let leaving = self.edges.iter_mut().filter(|(to, _)| !found.blocks.contains(to)).flat_map(|(_, edges)| edges);
        let mut exits: Vec<_> = leaving.filter(|edge| found.blocks.contains(&edge.from)).collect();
        if let [only] = &mut exits[..] {
            only.place = before;
            return Ok(());
        }
        for edge in exits {
            let after = Place { repeat: self.nest.places[before].repeat, ..self.nest.places[edge.place].clone() };
            edge.place = self.nest.add_place(after);
        }
        Ok(())
    }
}
