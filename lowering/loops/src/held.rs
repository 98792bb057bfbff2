//! Keeps accumulators in registers across a loop.
//!
//!   before: for k { for u in 0..8 { c[u] += .. } }
//!   after:  r0..r7 = c[0..8]; for k { r0 += ..; .. r7 += .. }; c[0..8] = r0..r7
//!
//! The model says which accesses may be held. They are only where the generated loops are certain to make every
//! one of them, so that no element is touched that the original would leave alone.

use crate::Emitter;
use crate::instance::Site;
use crate::reshape::{steady_part, unswitched};
use hedra_bridge::{Builder, Value};
use hedra_isl::{Ast, Expr};
use hedra_poly::{Arith, Loop, Predicate, Role, Scalar};
use indexmap::{IndexMap, IndexSet};
use std::cell::RefCell;
use std::rc::Rc;

/// A tile of this many registers waits long for its first values, unless the tile before it has asked for them.
const PREFETCHED: usize = 8;

/// A statement, an array, subscripts, and the constant counters that those use.
type Key = (String, String, Vec<Expr>, Vec<i64>);

/// The current value of each held element.
#[derive(Clone, Default)]
pub struct Registers(Rc<RefCell<IndexMap<Key, Value>>>);

impl Registers {
    pub fn get(&self, key: &Key) -> Option<Value> {
        self.0.borrow().get(key).copied()
    }

    pub fn set(&self, key: Key, value: Value) {
        self.0.borrow_mut().insert(key, value);
    }

    pub fn values(&self) -> Vec<Value> {
        self.0.borrow().values().copied().collect()
    }

    pub fn set_values(&self, values: &[Value]) {
        self.0.borrow_mut().values_mut().zip(values).for_each(|(slot, &value)| *slot = value);
    }
}

#[derive(Default)]
struct Plan<'a> {
    /// Each must run at least once.
    loops: Vec<[Value; 3]>,
    /// Whether some of them differ between unrolled copies, so that one may be empty while others are not.
    is_ragged: bool,
    elements: IndexMap<Key, (Emitter<'a>, Site<'a>, Scalar)>,
}

impl<'a> Emitter<'a> {
    pub(crate) fn key(&self, statement: &str, site: &Site) -> Key {
        let used =
            self.constants.iter().filter(|&(&depth, _)| site.subscripts.iter().any(|subscript| subscript.uses(depth)));
        (statement.into(), site.array.clone(), site.subscripts.into(), used.map(|(_, &value)| value).collect())
    }

    fn plan(&self, b: Builder, ast: &'a Ast, running: &[usize], plan: &mut Plan<'a>) -> Option<()> {
        let moves = |expr: &Expr| running.iter().any(|&depth| expr.uses(depth));
        match ast {
            Ast::Block(children) => children.iter().try_for_each(|child| self.plan(b, child, running, plan)),
            Ast::Mark { name, body } => self.below(name).plan(b, body, running, plan),
            Ast::If { .. } => None,
            Ast::For { depth, first, last, body, .. } => {
                if moves(first) || moves(last) {
                    return None;
                }
                plan.is_ragged |= self.constants.keys().any(|&unrolled| first.uses(unrolled) || last.uses(unrolled));
                plan.loops.push(self.range(b, ast));
                match self.copies(b, ast) {
                    Some(copies) => copies.iter().try_for_each(|copy| copy.plan(b, body, running, plan)),
                    None if self.loops[*depth].role != Role::Sequential => None,
                    None => self.plan(b, body, &[running, &[*depth]].concat(), plan),
                }
            }
            Ast::Instance { statement: name, outputs } => {
                for (step, site) in
                    self.code.statements[name].body.iter().zip(Site::all(self.code.statements[name], outputs))
                {
                    if let Some(site) = site.filter(|site| site.held) {
                        if site.subscripts.iter().any(moves) || step.condition().is_some() {
                            return None;
                        }
                        plan.elements.insert(self.key(name, &site), (self.clone(), site, step.kind));
                    }
                }
                Some(())
            }
        }
    }

    /// Emits a loop with its held elements in registers, if it has the shape for that.
    pub(crate) fn hold(&self, b: Builder, header: &Ast) -> bool {
        if let Some(unswitched) = unswitched(header) {
            self.emit(b, &unswitched);
            return true;
        }
        if let Some(Ast::Mark { name, .. }) = header.children().first()
            && let Loop { role: Role::Unrolled, extent: Some(extent), .. } = *self.code.marked(name)
            && let Some((steady, rest, steady_first)) = steady_part(header, extent)
        {
            for is_steady in [steady_first, !steady_first] {
                if is_steady { self.emit(b, &steady) } else { self.counted_loop(b, &rest) }
            }
            return true;
        }
        let instances: Vec<_> = header
            .walk()
            .into_iter()
            .filter_map(|inner| if let Ast::Instance { statement, .. } = inner { Some(statement) } else { None })
            .collect();
        // Repeating a row is harmless if all that it changes is in registers.
        let mut steps = instances.iter().flat_map(|&name| &self.code.statements[name].body);
        let pads_edges = steps.all(|step| !step.has_effect() || step.access().is_some_and(|access| access.held));
        let (mut plan, inner) = (Plan::default(), Self { registers: Registers::default(), pads_edges, ..self.clone() });
        let each_once = instances.iter().collect::<IndexSet<_>>().len() == instances.len();
        if !each_once || !self.registers.values().is_empty() || inner.plan(b, header, &[], &mut plan).is_none() {
            return false;
        }
        let runs = plan.loops.iter().map(|&[first, end, _]| b.compare(Predicate::Lt, first, end));
        b.choose(b.all(runs), &[], |b, all_run| {
            if all_run {
                for (key, (at, site, kind)) in &plan.elements {
                    inner.registers.set(key.clone(), at.read(b, site, *kind, None));
                    (plan.elements.len() >= PREFETCHED).then(|| at.prefetch_next_strip(b, site, *kind));
                }
                inner.counted_loop(b, header);
                let results = plan.elements.values().zip(inner.registers.values());
                results.for_each(|((at, site, kind), value)| at.write(b, site, *kind, value, None));
            } else if plan.is_ragged {
                self.counted_loop(b, header);
            }
            Vec::new()
        });
        true
    }
}
