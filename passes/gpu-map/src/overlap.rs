//! Lets one launch take several steps of a stencil, in shared memory.
//!
//!   state[0] = state[1] = a
//!   for each run of steps c { block tiles { for each few planes z {
//!     ring = state[c % 2]  for each step { the sweeps, on the ring }  state[(c + 1) % 2] = ring  a = ring, if final } } }
//!
//! A block loads a halo around its tile and repeats its neighbours' work there, so blocks need not meet. It streams along
//! the first dimension, with each sweep a little behind the one before, and so holds only a ring of planes. On a
//! torus, the halo beyond a border is loaded from the other side.

use crate::Mapper;
use crate::rewrite::{in_loops, then_barrier};
use crate::stencil::{Grid, Isolated, Shape, Stencil, Sweep};
use hedra_bridge::Location;
use hedra_isl::{Dim, Map, PwAff, Set, attempt};
use hedra_poly::{
    Access, Array, BUDGET, Instruction, Loop, Node, Operand, Operation, Predicate, Role, Scalar, Statement, Storage,
    add_array, statements, statements_mut,
};
use hedra_stage::copy;
use indexmap::IndexMap;

/// Sweeps whose borders and their images make more convex pieces than this would put later passes over their budget.
const MOST_PIECES: usize = 24;

/// The instances of one statement: [run of steps, tile.., planes, step if it is a sweep, place in the tile..].
struct Points {
    domain: Set,
    /// On a torus, the point that the place stands for.
    point: Vec<PwAff>,
    /// Its subscripts in a shared array, before the ring wraps.
    slot: Vec<PwAff>,
}

struct Builder<'a> {
    grid: &'a Grid,
    shape: &'a Shape,
    /// For each field with a ring, the name of that and its element.
    rings: IndexMap<&'a String, (String, Scalar)>,
    /// [run of steps, tile..]
    blocks: Set,
    location: Location,
}

impl Builder<'_> {
    /// A statement that runs `lag` planes behind the loads, on the tile and `halo` around it. In a sweep, each step adds
    /// to the lag and takes from the halo.
    fn points(&self, name: &str, is_sweep: bool, lag: i64, halo: &[[i64; 2]]) -> Points {
        let (Shape { steps, sides, lags, .. }, planes) = (self.shape, self.blocks.rank());
        let places = planes + 1 + usize::from(is_sweep);
        let between = |set: Set, at, last| set.lower_bound(Dim::Out, at, 0).upper_bound(Dim::Out, at, last);
        let mut domain = self.blocks.add_dims(Dim::Out, places + sides.len() - planes).named(name);
        let step = if is_sweep { domain.coordinate(planes + 1) } else { domain.constant(0) };
        if is_sweep {
            domain = between(domain, planes + 1, steps - 1);
        }
        let (mut point, mut slot) = (Vec::new(), Vec::new());
        for (at, (side, [below, above])) in sides.iter().zip(halo).enumerate() {
            let (mut place, first) = (domain.coordinate(places + at), domain.coordinate(1 + at).scale(side.owned));
            domain = between(domain, places + at, side.at_once - 1);
            if sides.len() == 1 {
                domain = domain.fix(Dim::Out, planes, 0);
            } else if at == 0 {
                let behind = step.scale(lags[lags.len() - 1]).offset(lag);
                place = place.add(&domain.coordinate(planes).scale(side.at_once)).sub(&behind);
            }
            let subscript = first.add(&place).offset(-side.margin);
            let period =
                self.grid.periods[at].iter().map(|period| [&period.first, &period.last].map(|it| it.on(&domain)));
            for [first, last] in period.chain([[first.clone(), first.offset(side.owned - 1)]]).collect::<Vec<_>>() {
                let lowest = first.offset(-below).add(&step.scale(side.reach[0]));
                let highest = last.offset(*above).sub(&step.scale(side.reach[1]));
                domain = domain.intersect(&lowest.le_set(&subscript)).intersect(&subscript.le_set(&highest));
            }
            point.push(subscript);
            slot.push(place);
        }
        if halo.as_flattened().iter().any(|&by| by > 0) {
            point = self.grid.wrapped(&point, &domain);
        }
        Points { domain, point, slot }
    }

    fn in_ring(&self, domain: &Set, field: &String, mut slot: Vec<PwAff>) -> Map {
        if slot.len() > 1 {
            slot[0] = slot[0].modulo(self.shape.rings[field].sizes[0]);
        }
        Map::from_outputs(domain, &slot).named(Dim::Out, &self.rings[field].0)
    }

    /// Copies a field's `points` to both halves of `state`.
    fn start(&self, field: &String, points: &Set, state: &str) -> Node {
        let places =
            Set::new("{ [half] : 0 <= half <= 1 }").to_all(points).wrap().flatten().named(&format!("Start_{state}"));
        let place = places.universe().identity().named(Dim::Out, state);
        let element = place.project_out(Dim::Out, 0, 1).named(Dim::Out, field).then(&self.grid.elements(field));
        let (body, count) = (copy(element, place, self.rings[field].1), places.rank());
        in_loops(
            Statement { domain: places, order: None, time: Vec::new(), body, location: self.location },
            &vec![Loop::sequential(Vec::new()); count],
        )
    }

    fn sweep(&self, sweep: &Sweep, lag: i64, halo: &[[i64; 2]]) -> Node {
        let Points { domain, point, slot } = self.points(&format!("{}_tiled", sweep.name), true, lag, halo);
        let step = domain.coordinate(0).scale(self.shape.steps).add(&domain.coordinate(self.blocks.rank() + 1));
        let source = Map::from_outputs(&domain, [&step].into_iter().chain(&point)).intersect_domain(&domain);
        let mut statement = sweep.statement.reindexed(&source);
        for (&position, offsets) in &sweep.offsets {
            let access = statement.body[position].access_mut().expect("offsets are those of accesses");
            let moved = |(place, offset): (&PwAff, &PwAff)| match offset.as_constant() {
                Some(by) => place.offset(by),
                None => place.add(&offset.after(&source)),
            };
            if self.rings.contains_key(&access.array()) {
                let slot = self.in_ring(&domain, &access.array(), slot.iter().zip(offsets).map(moved).collect());
                let is_fixed = offsets.iter().all(|offset| offset.as_constant().is_some());
                *access = Access::new(if is_fixed { slot } else { slot.gist_domain(&statement.domain) });
            }
        }
        in_loops(statement, &self.shape.loops())
    }

    /// Copies a field's `points`, which are { [run of steps] -> point }, between its ring and global memory. There they
    /// are in its own array, or in `state`: in this run's half to be loaded, and in the next one's to be stored.
    fn transfer(&self, verb: &str, field: &String, points: &Map, state: Option<&str>, loads: bool) -> Option<Node> {
        let (Shape { steps, sides, rings, .. }, (ring, kind)) = (self.shape, &self.rings[field]);
        let halo: Vec<_> = sides.iter().map(|side| side.reach.map(|by| if loads { steps * by } else { 0 })).collect();
        let lag = if loads { rings[field].enters } else { rings[field].leaves };
        let Points { domain: places, point, slot } = self.points(&format!("{verb}_{ring}"), false, lag, &halo);
        let (run, own) = (places.coordinate(0), Map::from_outputs(&places, &point).named(Dim::Out, field));
        let domain = Map::from_outputs(&places, [&run]).then(points).intersect(&own).domain();
        let domain = Some(domain.intersect(&places).coalesce()).filter(|domain| !domain.is_empty())?;
        let global = match state {
            Some(state) => {
                run.offset((!loads).into()).modulo(2).to_map().flat_range_product(&own).named(Dim::Out, state)
            }
            None => own.then(&self.grid.elements(field)),
        };
        let shared = self.in_ring(&places, field, slot);
        let body = if loads { copy(global, shared, *kind) } else { copy(shared, global, *kind) };
        Some(in_loops(
            Statement { domain, order: None, time: Vec::new(), body, location: self.location },
            &self.shape.loops(),
        ))
    }
}

/// Makes a copy leave alone the elements that have its bits already, as the program may never write those.
fn only_if_changed(copy: &mut Statement) {
    let mut store = copy.body.pop().expect("a copy ends with its store");
    let (target, bits) = (store.access().expect("it is a store").clone(), Scalar::Int(store.kind.bits()));
    let mut add = |operation, operands: &[Operand], kind| {
        copy.body.push(Instruction { operation, operands: operands.into(), kind });
        Operand::Local(copy.body.len() - 1)
    };
    let mut values = [store.operands[0], add(Operation::Load(target), &[], store.kind)];
    if store.kind.is_float() {
        values = values.map(|value| add(Operation::pure("arith.bitcast"), &[value], bits));
    }
    let differ = Operation::compare(Predicate::Ne);
    store.operands.push(add(differ, &values, Scalar::BOOL));
    copy.body.push(store);
}

/// A set that holds `points`, and is convex if that leaves it bounded.
fn filled(points: &Set) -> Set {
    points.remove_divs().coalesce().bounded_hull()
}

impl Mapper<'_> {
    /// What replaces the outermost loop `outer`, if it is a stencil's time loop or holds one.
    pub fn overlap(&mut self, outer: &Loop) -> Option<Vec<Node>> {
        self.overlap_within(outer, 0)
    }

    fn overlap_within(&mut self, outer: &Loop, depth: usize) -> Option<Vec<Node>> {
        if let Some(nodes) = self.tile_in_time(outer, depth) {
            return Some(nodes);
        }
        outer.body.iter().any(|node| node.loops().len() > 1).then_some(())?;
        // Parallel loops around a time loop go inside it, as dimensions that no sweep reaches along.
        if let parallel @ 1.. = self.parallel_loops(outer, depth) {
            let mut time = (*outer.chain().get(parallel)?).clone();
            statements_mut(&mut time.body).into_iter().for_each(|it| it.time[depth..].rotate_left(parallel));
            return self.tile_in_time(&time, depth);
        }
        let each =
            |node: &Node| if let Node::Loop(inner) = node { self.overlap_within(inner, depth + 1) } else { None };
        let parts: Vec<_> = outer.body.iter().map(each).collect();
        parts.iter().any(Option::is_some).then_some(())?;
        let body =
            parts.into_iter().zip(&outer.body).flat_map(|(part, node)| part.unwrap_or_else(|| vec![node.clone()]));
        Some(vec![Node::Loop(outer.around(body.collect()))])
    }

    /// A loop that is too hard to tile is left to the other mappings.
    fn tile_in_time(&mut self, time: &Loop, depth: usize) -> Option<Vec<Node>> {
        let count = self.arrays.len();
        let tiled = attempt(BUDGET / 2, || self.launches(time, depth)).ok().flatten();
        if tiled.is_none() {
            self.arrays.truncate(count);
        }
        tiled
    }

    /// The copies that start the state, and the loop of launches.
    fn launches(&mut self, time: &Loop, depth: usize) -> Option<Vec<Node>> {
        let alone = Isolated::new(time, depth, self.arrays, self.assumed)?;
        let stencil = Stencil::find(&alone)?;
        let shape = Shape::best(&stencil, self.sizes.time_tile, &alone.assumed)?;

        let written = stencil.fields.values().map(|field| field.written.unnamed(Dim::Out));
        let written = written.reduce(|all, some| all.union(&some))?.coalesce();
        let tiles_of = |points: &Set, sizes: &[i64]| {
            let tiles: Vec<_> =
                sizes.iter().enumerate().map(|(at, &size)| points.coordinate(at).floor_div(size)).collect();
            Map::from_outputs(points, &tiles)
        };
        let owned: Vec<_> = shape.sides.iter().map(|side| side.owned).collect();
        let (steps, elements) = (written.domain(), written.range().coalesce());
        let run_of = tiles_of(&steps, &[shape.steps]);
        let [runs, tiles] =
            [steps.apply(&run_of), elements.apply(&tiles_of(&elements, &owned))].map(|set| filled(&set));
        let blocks = runs.identity().flat_range_product(&runs.to_all(&tiles)).range();
        let mut rings = IndexMap::new();
        for (name, ring) in &shape.rings {
            let (kind, sizes) = (stencil.fields[name].element, ring.sizes.iter().copied().map(Some).collect());
            let array = Array::allocated(Storage::Block, kind, sizes);
            rings.insert(name, (add_array(self.arrays, &format!("{name}_ring"), array), kind));
        }
        let location = alone.time.statements()[0].location;
        let builder = Builder { grid: &stencil.grid, shape: &shape, rings, blocks, location };

        let (mut nodes, mut loads, mut stores) = (Vec::new(), Vec::new(), Vec::new());
        for (name, field) in stencil.fields.iter().filter(|(name, _)| shape.rings.contains_key(*name)) {
            let live = field.live(&run_of);
            if live.is_disjoint(&field.written.range()) {
                for (number, fixed) in live.pieces().iter().enumerate() {
                    loads.extend(builder.transfer(&format!("Fixed{number}"), name, &runs.to_all(fixed), None, true));
                }
            } else {
                let sizes = [vec![Some(2)], vec![None; owned.len()]].concat();
                let state = Array::allocated(Storage::Nest, field.element, sizes);
                let state = add_array(self.arrays, &format!("{name}_state"), state);
                nodes.push(builder.start(name, &live, &state));
                let whole = runs.to_all(&filled(&live));
                loads.extend(builder.transfer("Load", name, &whole, Some(&state), true));
                stores.extend(builder.transfer("Pass", name, &whole, Some(&state), false));
            }
            let finished = field.written.apply_domain(&run_of).reverse().lexmax().reverse().coalesce();
            let mut store = builder.transfer("Store", name, &finished, None, false);
            if !field.is_overwritten {
                statements_mut(store.as_mut_slice()).into_iter().for_each(only_if_changed);
            }
            stores.extend(store);
        }

        let mut halo: Vec<_> = shape.sides.iter().map(|side| side.reach.map(|by| shape.steps * by)).collect();
        let mut sweeps = Vec::new();
        for (stage, &lag) in stencil.stages.iter().zip(&shape.lags) {
            halo.iter_mut().flatten().zip(stage.reach.iter().flatten()).for_each(|(left, used)| *left -= used);
            sweeps.extend(then_barrier(stage.sweeps.iter().map(|sweep| builder.sweep(sweep, lag, &halo)).collect()));
        }
        let pieces: usize = statements(&sweeps).iter().map(|statement| statement.domain.piece_count()).sum();
        (pieces <= MOST_PIECES).then_some(())?;
        let planes = [then_barrier(loads), vec![Node::Loop(Loop::sequential(sweeps))], then_barrier(stores)].concat();
        let kernel = owned.iter().rev().fold(Loop::sequential(planes), |inner, &size| Loop {
            role: Role::Block,
            tile: Some(size),
            ..Loop::sequential(vec![Node::Loop(inner)])
        });
        nodes.push(Node::Loop(Loop { tile: Some(shape.steps), ..Loop::sequential(vec![Node::Loop(kernel)]) }));
        alone.restore(&mut nodes);
        Some(nodes)
    }
}
