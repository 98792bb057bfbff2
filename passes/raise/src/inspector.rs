//! Runs slices of a nest before it, to answer its [`crate::questions`].
//!
//! It makes only loads that the original makes, and stops where that would take an error exit. The answers become
//! parameters: one that says that all is well, and the least and greatest index for each array that it measures.
//! What it alone reads is declared as an array, so that the guard tests that the nest leaves that unchanged.

use crate::arrays::Layout;
use crate::facts::Atom;
use crate::hoist::Hoister;
use crate::nest::{Kind, Nest, NodeId, PlaceId, Target};
use crate::questions::{Question, Scan};
use crate::rounds::FAR;
use crate::safe_scans::Plan;
use hedra_bridge::{Builder, Value};
use hedra_isl::{Dim, Expr, Map, PwAff, Set};
use hedra_poly::{Arith, Array, Bindings, Predicate, Round, Scalar, Storage, do_while, memory};
use indexmap::{IndexMap, IndexSet};
use std::collections::BTreeSet;

/// Something whose range is measured.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Measured {
    /// The offset of an access.
    Offset(NodeId),
    /// The bytes past a base, of the loads that no statement makes.
    Bytes(NodeId),
}

/// Whether all is well so far, and then the least and the greatest value of each [`Measured`].
type Findings = Vec<Value>;

#[derive(Clone)]
struct Inspector<'a> {
    nest: &'a Nest,
    layout: &'a Layout,
    assumed: &'a Set,
    measured: &'a IndexSet<Measured>,
    bindings: Bindings,
    /// The points at which the counters of the open loops are the parameters that hold them.
    pins: Set,
    values: IndexMap<NodeId, Value>,
    leading: &'a BTreeSet<NodeId>,
    /// The first and last address of each store that could overwrite those loads.
    written: Vec<[Value; 2]>,
    /// The first and last address of each of those loads, if a row could overwrite them.
    exposed: Vec<[Value; 2]>,
}

fn counter_name(level: usize) -> String {
    format!("S_counter{level}")
}

/// Takes the first and last address of each.
fn are_apart(b: Builder, one: [Value; 2], other: [Value; 2]) -> Value {
    b.or(b.compare(Predicate::Below, one[1], other[0]), b.compare(Predicate::Below, other[1], one[0]))
}

/// Adds the parameters and arrays, and returns the narrower assumption.
pub fn inspect(
    hoister: &mut Hoister,
    plan: &Plan,
    layout: &Layout,
    assumed: &Set,
    parameters: &mut IndexMap<String, Value>,
    arrays: &mut IndexMap<String, Array>,
) -> Set {
    let (nest, b) = (hoister.nest, hoister.nest.b);
    let nodes = || plan.nodes();
    let measured: IndexSet<_> = nodes().filter_map(|node| nest.measured_at(node, layout)).collect();
    let bases = measured.iter().filter_map(|&what| if let Measured::Bytes(base) = what { Some(base) } else { None });
    let hoisted = nodes().filter(|&node| nest.is_hoisted(node)).chain(bases.clone());
    let values = hoisted.map(|node| (node, hoister.value(node))).collect();
    let bindings = Bindings::new(parameters.clone());
    let mut inspector = Inspector {
        nest,
        layout,
        assumed,
        measured: &measured,
        bindings,
        pins: nest.space.clone(),
        values,
        leading: &plan.leading,
        written: Vec::new(),
        exposed: Vec::new(),
    };
    let exposed =
        plan.exposed.iter().map(|(load, base, offset)| inspector.bytes(b, *load, hoister.value(*base), offset));
    inspector.exposed = exposed.collect();

    let allowed =
        [inspector.bindings.within_limit(b), inspector.bindings.test(b, &Expr::of_set(assumed, &assumed.universe()))];
    let nothing = [b.int(FAR), b.int(-FAR)].repeat(measured.len());
    let start = [vec![b.all(allowed.into_iter().chain(hoister.in_pages))], nothing].concat();
    let mut found = plan.stores.iter().fold(start, |found, scan| inspector.loops(b, scan, 0, &found));
    if !plan.leading.is_empty() {
        let stores = layout.elements.keys().filter(|&&access| nest.is_effect(access));
        inspector.written = stores.filter_map(|&store| inspector.span(b, store, arrays, &found)).collect();
    }
    let checks: Vec<_> =
        plan.checks.iter().map(|scan| (scan, nest.first_asked(scan).intersect_params(assumed))).collect();
    found = inspector.in_order(b, &checks, 0, found);
    // The stores' own scans run again, since what they found holds only if their loads are not overwritten.
    let found = plan.stores.iter().chain(&plan.ranges).fold(found, |found, scan| inspector.loops(b, scan, 0, &found));
    let range = |what| measured.get_index_of(&what).map(|at| [found[1 + 2 * at], found[2 + 2 * at]]);

    let mut reaches = Vec::new();
    for (name, accesses) in &layout.reached {
        let is_left_out = |&at: &NodeId| nest.reached_offset(at).is_some() && !measured.contains(&Measured::Offset(at));
        arrays[name].unmeasured = accesses.iter().any(is_left_out);
        let ends = accesses.iter().map(|&access| inspector.reach(b, access, &found));
        reaches.extend(
            ends.reduce(|all, some| [b.min(all[0], some[0]), b.max(all[1], some[1])]).map(|ends| (name.clone(), ends)),
        );
    }
    for (number, base) in bases.enumerate() {
        let (name, bytes) =
            (format!("S_inspected{number}"), Array::allocated(Storage::Program, Scalar::Int(8), Vec::new()));
        arrays.insert(name.clone(), Array { base: Some(hoister.pointer(base)), ..bytes });
        reaches.extend(range(Measured::Bytes(base)).map(|ends| (name, ends)));
    }
    let frozen = |value| b.apply("llvm.freeze", &[value]);
    for (number, (name, ends)) in reaches.into_iter().enumerate() {
        let (names, any) =
            (["least", "greatest"].map(|end| format!("S_{end}{number}")), b.compare(Predicate::Le, ends[0], ends[1]));
        parameters.extend(names.clone().into_iter().zip(ends.map(|end| frozen(b.select(any, end, b.int(0))))));
        arrays[&name].reach = Some(names);
    }
    parameters.insert("S_passed".into(), frozen(b.cast("arith.extui", found[0], "i64")));
    let passed = Set::new(format_args!(
        "[{}] -> {{ : S_passed = 1 }}",
        parameters.keys().cloned().collect::<Vec<_>>().join(", ")
    ));
    passed.intersect(assumed).aligned_with(&passed)
}

impl Nest {
    fn measured_at(&self, node: NodeId, layout: &Layout) -> Option<Measured> {
        match self.nodes[node].kind {
            Kind::Question(Question::Range { access, .. }) => Some(Measured::Offset(access)),
            Kind::Load(_) if !self.is_hoisted(node) && !layout.elements.contains_key(&node) => {
                let Atom::Base(base) = self.facts.atoms[self.array_of(node)?.0] else { return None };
                Some(Measured::Bytes(base))
            }
            _ => None,
        }
    }
}

impl Inspector<'_> {
    fn test(&self, b: Builder, points: &Set) -> Value {
        let exists = points.intersect(&self.pins).params().gist(self.assumed).coalesce();
        self.bindings.test(b, &Expr::of_set(&exists, &exists.universe()))
    }

    /// Whether `points` has any with the counters so far, and the least and greatest value of `function` on those.
    fn extremes(&self, b: Builder, function: &PwAff, points: &Set) -> (Value, [Value; 2]) {
        let values = function.to_map().intersect_domain(&points.intersect(&self.pins)).range();
        let values = values.intersect_params(self.assumed).coalesce();
        let ends = [values.dim_min(0), values.dim_max(0)];
        (self.test(b, points), ends.map(|end| self.bindings.value(b, &Expr::of_function(&end, &values.params()))))
    }

    /// The least and greatest index of an access in its cell, which are out of order if it is never made.
    fn reach(&self, b: Builder, access: NodeId, found: &[Value]) -> [Value; 2] {
        let (touched, known) = self.extremes(b, &self.layout.indices[&access], &self.nest.place_of(access).domain);
        let offset = match self.measured.get_index_of(&Measured::Offset(access)) {
            Some(at) => [b.max(found[1 + 2 * at], b.int(-FAR)), b.min(found[2 + 2 * at], b.int(FAR))],
            None => [b.int(0), b.int(self.nest.bounded_elements(access).min(FAR))],
        };
        let touched = b.and(touched, b.compare(Predicate::Le, offset[0], offset[1]));
        [(0, FAR), (1, -FAR)].map(|(end, none)| b.select(touched, b.add(known[end], offset[end]), b.int(none)))
    }

    /// The first and last address of an access at `offset` from `base`, with the counters so far.
    fn bytes(&self, b: Builder, access: NodeId, base: Value, offset: &PwAff) -> [Value; 2] {
        let (any, ends) = self.extremes(b, offset, &self.nest.place_of(access).domain);
        let width = (self.nest.bounded_elements(access) + 1) * self.nest.nodes[access].scalar.bytes();
        let base = b.apply("llvm.freeze", &[base]);
        let [first, last] = [ends[0], b.add(ends[1], b.int(width - 1))].map(|end| b.add(base, end));
        [b.select(any, first, b.int(-1)), b.select(any, last, b.int(0))]
    }

    /// The addresses between which a store writes, if its subscripts and the findings so far tell.
    fn span(&self, b: Builder, store: NodeId, arrays: &IndexMap<String, Array>, found: &[Value]) -> Option<[Value; 2]> {
        let (element, name) = (&self.layout.elements[&store], self.layout.elements[&store].name(Dim::Out)?);
        let array = Some(&arrays[&name]).filter(|array| array.table_rank == 0 && array.indexed_by.is_none())?;
        let start = b.apply("llvm.freeze", &[b.cast("llvm.ptrtoint", array.base?, "i64")]);
        let bytes = array.element.bytes();
        let indices = match self.layout.reached.contains_key(&name) {
            true => self.reach(b, store, found),
            false => [b.int(0), b.int(array.cell - 1)],
        };
        let [first, last] = indices.map(|index| b.add(start, b.mul(index, b.int(bytes))));
        let cell = [first, b.add(last, b.int(bytes - 1))];
        Some(element.outputs().iter().zip(&array.strides).fold(cell, |[first, last], (subscript, stride)| {
            let step = || stride.factors.iter().map(|name| self.bindings.parameters[name]).chain([b.int(stride.bytes)]);
            let (_, ends) = self.extremes(b, subscript, &self.nest.place_of(store).domain);
            let [one, other] = ends.map(|end| b.saturating_product(step().chain([end])));
            [b.add(first, b.min(one, other)), b.add(last, b.max(one, other))]
        }))
    }

    /// Runs each check where the original first makes it. All of them share the `depth` loops that are open.
    fn in_order(&self, b: Builder, checks: &[(&Scan, Set)], depth: usize, mut found: Findings) -> Findings {
        let nest = self.nest;
        let loops = |scan: &Scan| &nest.place_of(nest.questions_in(scan)[0]).loops;
        let next_loop = |scan: &Scan| loops(scan).get(depth).copied();
        for group in checks.chunk_by(|a, c| next_loop(a.0).is_some() && next_loop(a.0) == next_loop(c.0)) {
            let (scan, first) = &group[0];
            found = if let Some(index) = next_loop(scan) {
                let points: Vec<_> = group.iter().map(|(_, first)| first.clone()).collect();
                self.affine_loop(b, index, &points, &found, &|inner, b, found| {
                    inner.in_order(b, group, depth + 1, found.into())
                })
            } else {
                // One answer does for all values of the other counters.
                let run = (0..depth).filter(|&level| scan.loops.contains(&loops(scan)[level]));
                let pins = run.fold(nest.space.clone(), |pins, level| pins.intersect(&self.pin(level)));
                let mut inner = Self { pins, ..self.clone() };
                repeat(b, self.test(b, first), &[], &found, &mut |b, _, found| {
                    (b.boolean(false), Vec::new(), inner.run(b, scan, None, found.into()))
                })
            };
        }
        found
    }

    /// Runs the affine loops of a scan from its `done`th on.
    fn loops(&self, b: Builder, scan: &Scan, done: usize, found: &[Value]) -> Findings {
        let nest = self.nest;
        let Some(&index) = scan.loops.iter().nth(done) else { return self.clone().run(b, scan, None, found.into()) };
        let points = nest
            .questions_in(scan)
            .into_iter()
            .fold(nest.space.empty(), |all, node| all.union(&nest.place_of(node).domain));
        self.affine_loop(b, index, &[points.coalesce()], found, &|inner, b, found| {
            inner.loops(b, scan, done + 1, found)
        })
    }

    fn pin(&self, level: usize) -> Set {
        let counter = PwAff::parameter(&counter_name(level)).on(&self.nest.space);
        self.nest.space.coordinate(level).eq_set(&counter)
    }

    /// Runs a loop, in the original's direction, over the values that its counter has in any of `points`.
    fn affine_loop(&self, b: Builder, index: usize, points: &[Set], found: &[Value], body: Body) -> Findings {
        let (nest, descends) = (self.nest, self.nest.loops[index].descends);
        let level = nest.places[nest.loops[index].header].loops.len() - 1;
        let ends = points.iter().fold([b.int(i64::MAX), b.int(i64::MIN)], |all, points| {
            let (any, ends) = self.extremes(b, &nest.space.coordinate(level), points);
            [b.select(any, b.min(all[0], ends[0]), all[0]), b.select(any, b.max(all[1], ends[1]), all[1])]
        });
        let any = b.compare(Predicate::Le, ends[0], ends[1]);
        let (first, last) = (ends[usize::from(descends)], ends[usize::from(!descends)]);
        let mut inner = Self { pins: self.pins.intersect(&self.pin(level)), ..self.clone() };
        repeat(b, any, &[first], found, &mut |b, counter, found| {
            inner.bindings.parameters.insert(counter_name(level), counter[0]);
            let next = b.add(counter[0], b.int(if descends { -1 } else { 1 }));
            (b.compare(Predicate::Ne, counter[0], last), vec![next], body(&inner, b, found))
        })
    }

    /// Runs the nodes of a scan that are directly in the loop at `open`, or in none.
    fn run(&mut self, b: Builder, scan: &Scan, open: Option<NodeId>, mut found: Findings) -> Findings {
        let nest = self.nest;
        let own = scan.nodes.iter().filter(|&&node| !nest.is_hoisted(node) && nest.place_of(node).repeat == open);
        let mut own: Vec<_> = own.copied().collect();
        own.sort_by_cached_key(|&node| nest.turn(node));
        for node in own {
            match &nest.nodes[node].kind {
                Kind::Repeat => found = self.data_loop(b, scan, node, &found),
                Kind::Carried => {}
                Kind::Question(question) => self.answer(b, node, question, &mut found),
                _ => {
                    let value = self.compute(b, node, &mut found);
                    self.values.insert(node, value);
                }
            }
        }
        found
    }

    fn data_loop(&mut self, b: Builder, scan: &Scan, open: NodeId, found: &[Value]) -> Findings {
        let (nest, repeated) = (self.nest, scan.repeated.contains(&open));
        let (inner, enter) = (&nest.data_loops[&open], self.reaches(b, nest.nodes[open].place, found));
        let ends = &nest.nodes[inner.again].operands;
        let carried: Vec<_> =
            inner.carried.keys().zip(&ends[1..]).filter(|(node, _)| scan.nodes.contains(node)).collect();
        let starts: Vec<_> = carried.iter().map(|&(&node, _)| self.values[&nest.nodes[node].operands[0]]).collect();
        repeat(b, enter, &starts, found, &mut |b, current, found| {
            self.values.extend(carried.iter().map(|&(&node, _)| node).zip(current.iter().copied()));
            self.values.insert(open, b.boolean(true));
            let found = self.run(b, scan, Some(open), found.into());
            if !repeated {
                return (b.boolean(false), current.into(), found);
            }
            (self.values[&ends[0]], carried.iter().map(|(_, next)| self.values[*next]).collect(), found)
        })
    }

    /// Whether the original gets to `place`.
    fn reaches(&self, b: Builder, place: PlaceId, found: &[Value]) -> Value {
        let place = &self.nest.places[place];
        let so_far = b.and(found[0], self.test(b, &place.domain));
        place.guard.map_or(so_far, |guard| b.select(so_far, self.values[&guard], b.boolean(false)))
    }

    fn measure(&self, b: Builder, what: Measured, when: Value, values: [Value; 2], found: &mut Findings) {
        let at = 1 + 2 * self.measured.get_index_of(&what).expect("each measure is listed");
        found[at] = b.select(when, b.min(found[at], b.min(values[0], values[1])), found[at]);
        found[at + 1] = b.select(when, b.max(found[at + 1], b.max(values[0], values[1])), found[at + 1]);
    }

    fn answer(&self, b: Builder, node: NodeId, question: &Question, found: &mut Findings) {
        let (operands, place) = (&self.nest.nodes[node].operands, self.nest.nodes[node].place);
        let (reached, first) = (self.reaches(b, place, found), self.values[&operands[0]]);
        let holds = match question {
            Question::Range { access, .. } => {
                return self.measure(b, Measured::Offset(*access), reached, [first, self.values[&operands[1]]], found);
            }
            Question::Holds => first,
            Question::Misses { store, offset } => {
                let row = self.bytes(b, *store, first, offset);
                b.all(self.exposed.iter().map(|&load| are_apart(b, row, load)))
            }
            Question::Exceeds(index) => {
                let is_wide = self.nest.nodes[operands[0]].scalar == Scalar::I64;
                let length = if is_wide { first } else { b.cast("arith.extui", first, "i64") };
                b.compare(Predicate::Below, self.extremes(b, index, &self.nest.places[place].domain).1[1], length)
            }
        };
        found[0] = b.select(reached, holds, found[0]);
    }

    fn compute(&self, b: Builder, node: NodeId, found: &mut Findings) -> Value {
        let (this, space) = (&self.nest.nodes[node], &self.nest.space);
        let operands = || this.operands.iter().map(|operand| self.values[operand]).collect::<Vec<_>>();
        match &this.kind {
            Kind::Pure { name, predicate, .. } => {
                hedra_poly::pure_op(b, name, *predicate, &operands()).typed(this.scalar)
            }
            Kind::Product => b.saturating_product(operands()),
            Kind::Value(function) => {
                let counter = |level| match function.involves_dims(Dim::In, level, 1) {
                    true => PwAff::parameter(&counter_name(level)).on(space),
                    false => space.constant(0),
                };
                let here = Map::from_outputs(space, &(0..space.rank()).map(counter).collect::<Vec<_>>());
                let function = function.after(&here).on_params().drop_unused_params();
                self.bindings.value(b, &Expr::of_function(&function, &function.domain().universe()))
            }
            Kind::Load(Target::Memory { node: address, .. }) => {
                let (mut reached, address, kind) =
                    (self.reaches(b, this.place, found), self.values[address], b.kind(this.scalar));
                if let Some(what @ Measured::Bytes(base)) = self.nest.measured_at(node, self.layout) {
                    let first = b.sub(address, self.values[&base]);
                    self.measure(b, what, reached, [first, b.add(first, b.int(this.scalar.bytes() - 1))], found);
                }
                // A stale value could lead the next load anywhere.
                for &store in self.written.iter().filter(|_| self.leading.contains(&node)) {
                    let apart = are_apart(b, [address, b.add(address, b.int(this.scalar.bytes() - 1))], store);
                    found[0] = b.select(reached, apart, found[0]);
                    reached = b.select(reached, apart, reached);
                }
                let read =
                    |b: Builder| memory::load(b, b.cast("llvm.inttoptr", address, "!llvm.ptr"), kind, this.scalar);
                b.choose(reached, &[kind], |b, reached| vec![if reached { read(b) } else { b.zero(kind) }]).result()
            }
            _ => unreachable!("a slice holds nothing else"),
        }
    }
}

/// Takes the findings before a round of an affine loop, and gives those after it.
type Body<'a> = &'a dyn Fn(&Inspector, Builder, &[Value]) -> Findings;

/// Takes the carried values and the findings, and gives the condition for another round and both of those anew.
type Step<'a> = &'a mut dyn FnMut(Builder, &[Value], &[Value]) -> (Value, Vec<Value>, Findings);

/// A loop that carries the findings, and runs only while all is well.
fn repeat(b: Builder, enter: Value, starts: &[Value], found: &[Value], step: Step) -> Findings {
    let (enter, kinds) =
        (b.select(found[0], enter, found[0]), found.iter().map(|value| value.kind()).collect::<Vec<_>>());
    let after = do_while(b, enter, &[starts, found].concat(), &kinds, &mut |b, _, carried| {
        let (again, next, found) = step(b, &carried[..starts.len()], &carried[starts.len()..]);
        Round { again: b.select(found[0], again, found[0]), next: [&next[..], &found].concat(), last: found }
    });
    after.into_iter().zip(found).map(|(after, &before)| b.select(enter, after, before)).collect()
}
