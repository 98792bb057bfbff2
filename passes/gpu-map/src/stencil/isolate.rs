//! A time loop as if it stood alone: the loops around it are parameters, and each layer of an array is an array.
//!
//!   before: for k { for t { u[(t + 1) % 2][i] = f(u[t % 2][i - 1], k) } }
//!   after:  for t { if t % 2 == 0 { u_1[i] = f(u_0[i - 1], outer0) } else { u_0[i] = f(u_1[i - 1], outer0) } }

use super::sweep::{FEW, steps};
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Array, Loop, Node, Operation, Statement, add_array, replace_statements, statements_mut};
use indexmap::{IndexMap, IndexSet};

/// The most layers that take turns.
const LONGEST_CYCLE: i64 = 4;

pub struct Isolated {
    pub time: Loop,
    pub arrays: IndexMap<String, Array>,
    pub assumed: Set,
    /// The values of the loops around it.
    outer: Set,
    /// For each layer, { layer[..] -> array[number, ..] }.
    layers: IndexMap<String, Map>,
}

fn counter(level: usize) -> String {
    format!("outer_loop{level}")
}

/// The points at which each of `values` is the parameter for its level.
fn pinned(space: &Set, values: &[PwAff]) -> Set {
    let equal = |(level, value): (usize, &PwAff)| value.eq_set(&PwAff::parameter(&counter(level)).on(space));
    values.iter().enumerate().map(equal).fold(space.universe(), |all, one| all.intersect(&one))
}

fn coordinates(space: &Set, count: usize) -> Vec<PwAff> {
    (0..count).map(|at| space.coordinate(at)).collect()
}

fn layer_of(statement: &Statement, element: &Map) -> PwAff {
    element.outputs()[0].intersect_domain(&statement.domain)
}

impl Isolated {
    /// `time` is inside `depth` loops. `None` if it is skewed, or too shallow to pass over what it writes.
    pub fn new(time: &Loop, depth: usize, arrays: &IndexMap<String, Array>, assumed: &Set) -> Option<Self> {
        let all = time.statements();
        let inside = all.iter().map(|statement| statement.time.len()).max()? - depth - 1;
        let mut stores = all.iter().flat_map(|statement| statement.touches()).filter(|touch| touch.writes);
        (inside > 0 && stores.all(|store| (1..=inside + 1).contains(&arrays[&store.array].rank()))).then_some(())?;

        let is_straight =
            |value: &PwAff| (0..value.dim(Dim::In)).filter(|&at| value.involves_dims(Dim::In, at, 1)).count() <= 1;
        all.iter().all(|statement| statement.time[..=depth].iter().all(is_straight)).then_some(())?;

        let outer = all.iter().map(|statement| statement.schedule(depth).range());
        let outer = outer.reduce(|all, some| all.union(&some))?.coalesce();
        let mut alone = Self {
            time: time.clone(),
            arrays: arrays.clone(),
            assumed: assumed.clone(),
            outer,
            layers: IndexMap::new(),
        };
        if depth > 0 {
            let runs = alone.outer.intersect(&pinned(&alone.outer, &coordinates(&alone.outer, depth))).params();
            alone.assumed = assumed.intersect(&runs).coalesce();
            for statement in statements_mut(&mut alone.time.body) {
                let values: Vec<_> = statement.time.drain(..depth).collect();
                statement.domain = statement.domain.intersect(&pinned(&statement.domain, &values));
            }
        }
        // Borders that meet have statements of their own, which never run on a torus that is assumed to be large.
        let runs = |statement: &Statement| !statement.domain.intersect_params(&alone.assumed).is_empty();
        alone.time.body = replace_statements(alone.time.body, &mut |it| Vec::from_iter(Some(it).filter(runs)));
        (!alone.time.body.is_empty()).then(|| alone.split_layers())?;
        Some(alone)
    }

    /// Finds the arrays whose first subscript is a small number that only the step's place in a short cycle changes.
    fn split_layers(&mut self) {
        let time = self.time.clone();
        let all = time.statements();
        let accesses =
            || all.iter().flat_map(|&statement| statement.touches().into_iter().map(move |it| (statement, it)));
        let mut layered: IndexSet<_> = accesses().map(|(_, touch)| touch.array).collect();
        layered.retain(|name| self.arrays[name].rank() > 1 && !self.arrays[name].has_cells());
        let (steps, mut cycle) = (steps(&all, &self.assumed), 1);
        let turn = |statement: &Statement, cycle: i64, turn: i64| {
            let step = statement.time[0].to_map().then(&steps).outputs().remove(0);
            step.modulo(cycle).eq_set(&statement.domain.constant(turn))
        };
        for (statement, touch) in accesses() {
            let layer = layered.contains(&touch.array).then(|| layer_of(statement, &touch.access.element));
            let is_few = |layer: &PwAff| matches!(layer.bounds(), (Some(0..), Some(..FEW)));
            let repeats = |layer: PwAff| {
                (cycle..=LONGEST_CYCLE).step_by(cycle as usize).find(|&cycle| {
                    let mut ends = (0..cycle).map(|at| layer.intersect_domain(&turn(statement, cycle, at)).bounds());
                    ends.all(|(least, greatest)| least == greatest)
                })
            };
            match layer.filter(|layer| is_few(layer) && touch.access.was.is_none()).and_then(repeats) {
                Some(longer) => cycle = longer,
                None => drop(layered.shift_remove(&touch.array)),
            }
        }
        if layered.is_empty() {
            return;
        }
        let mut names = IndexMap::new();
        let mut in_turn = |original: Statement, number: i64| {
            let instances = original.domain.intersect(&turn(&original, cycle, number));
            let renamed = instances.identity().named(Dim::In, &format!("{}_step{number}", original.name()));
            let mut statement = Some(&instances).filter(|all| !all.is_empty()).map(|_| original.reindexed(&renamed))?;
            for position in 0..statement.body.len() {
                let Some(access) = statement.body[position].access().filter(|it| layered.contains(&it.array())) else {
                    continue;
                };
                let (array, layer) = (access.array(), layer_of(&statement, &access.element).bounds().0.unwrap_or(0));
                let name: &String =
                    names.entry((array.clone(), layer)).or_insert_with(|| self.add_layer(&array, layer));
                let element = access.element.project_out(Dim::Out, 0, 1).named(Dim::Out, name);
                statement.body[position].access_mut()?.element = element;
            }
            Some(statement)
        };
        let mut body = Vec::new();
        for (node, number) in time.body.iter().flat_map(|node| (0..cycle).map(move |number| (node, number))) {
            let mut edit = |statement| Vec::from_iter(in_turn(statement, number));
            body.extend(replace_statements(vec![node.clone()], &mut edit));
        }
        self.time.body = body;
    }

    fn add_layer(&mut self, name: &str, number: i64) -> String {
        let (rank, element) = (self.arrays[name].rank() - 1, self.arrays[name].element);
        let array = Array::allocated(self.arrays[name].storage, element, vec![None; rank]);
        let layer = add_array(&mut self.arrays, &format!("{name}_layer{number}"), array);
        let points = Set::new("{ [] }").add_dims(Dim::Out, rank).named(&layer);
        let subscripts = [vec![points.constant(number)], coordinates(&points, rank)].concat();
        self.layers.insert(layer.clone(), Map::from_outputs(&points, &subscripts).named(Dim::Out, name));
        layer
    }

    /// `relation` without the parameters that stand for outer loops.
    fn unpinned(&self, relation: Map) -> Map {
        (0..self.outer.rank()).fold(relation, |relation, level| {
            let position = relation.wrap().parameter_names().iter().position(|name| *name == counter(level));
            position.map_or(relation.clone(), |position| relation.project_out(Dim::Param, position, 1))
        })
    }

    /// The parameters of the nest for which `needed` holds in all iterations of the outer loops.
    pub fn always(&self, needed: &Set) -> Set {
        let broken = Set::new("{ [] }").intersect_params(&self.assumed.subtract(needed)).to_nothing();
        self.unpinned(broken).wrap().params().complement()
    }

    /// Puts what replaces the time loop back among the nest's loops and arrays.
    pub fn restore(&self, nodes: &mut [Node]) {
        let depth = self.outer.rank();
        for statement in statements_mut(nodes) {
            for access in statement.body.iter_mut().filter_map(|step| step.access_mut()) {
                if let Some(elements) = self.layers.get(&access.array()) {
                    access.element = access.element.then(elements);
                }
            }
            if depth == 0 {
                continue;
            }
            let name = statement.name();
            let instances = self.outer.to_all(&statement.domain.universe()).wrap().flatten().named(&name);
            let own = instances.universe().identity().project_out(Dim::Out, 0, depth).named(Dim::Out, &name);
            let source = own.intersect_domain(&pinned(&instances, &coordinates(&instances, depth)));
            for step in &mut statement.body {
                match &mut step.operation {
                    Operation::Value(value) => *value = self.unpinned(source.then(&value.to_map())).outputs().remove(0),
                    Operation::Load(access) | Operation::Store(access) => {
                        access.element = self.unpinned(source.then(&access.element))
                    }
                    _ => {}
                }
            }
            statement.domain = self.unpinned(source.intersect_range(&statement.domain)).domain().intersect(&instances);
            let inner = statement.time.iter().map(|value| value.after(&own));
            statement.time = coordinates(&instances, depth).into_iter().chain(inner).collect();
        }
    }
}
