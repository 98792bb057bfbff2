//! Gives each iteration its own copy of a scalar or scratch array that carries nothing between iterations.
//!
//!   before: for i, j { s = 0; for k { s += .. }  c[i][j] = s }
//!   after:  for i, j { c[i][j] = 0; for k { c[i][j] += .. } }
//!
//! The accesses that values flow between form a web. A web lives in the element that its result goes to, if every
//! read then still sees the same write. Otherwise it gets a new array, shaped like one that its statements touch
//! or along the loops that this makes parallel, and the last values are copied out for the program.

use hedra_bridge::Pass;
use hedra_deps::{Dependences, Site, ValueFlow};
use hedra_isl::{Dim, Map, Set};
use hedra_poly::{
    Access, Array, Instruction, Loop, Node, Operand, Operation, Scop, Statement, Storage, add_array,
    replace_statements, statements_mut, transform,
};
use indexmap::IndexSet;

/// Of an array that is expanded beyond the size of the program's own. The CPU keeps only a strip of it.
const MOST_DIMENSIONS: usize = 3;

pub static PRIVATIZE: Pass = Pass {
    name: "poly-privatize",
    summary: "Expand scalars and scratch arrays along the loops that only reuse their storage",
    options: &[],
    run: |root, _| {
        transform(root, None, "poly-privatize", |scop| {
            if !scop.is_ordered() {
                return;
            }
            let reused: Vec<_> = scop.arrays.keys().filter(|array| is_rewritten(scop, array)).cloned().collect();
            reused.iter().rev().for_each(|array| remove_dead_stores(scop, array));
            reused.iter().rev().for_each(|array| coalesce(scop, array));
            let flows: Vec<_> = reused.iter().map(|array| (array, ValueFlow::of(scop, &[array]))).collect();
            reused.iter().for_each(|array| privatize(scop, array, &flows));
        })
    },
};

/// Whether a statement stores to one element again and again without reading it.
fn is_rewritten(scop: &Scop, array: &String) -> bool {
    let rewrites = |statement: &&Statement| {
        let touches: Vec<_> = statement.touches().into_iter().filter(|touch| touch.array == *array).collect();
        touches.iter().all(|touch| touch.writes) && touches.iter().any(|touch| !touch.elements.is_injective())
    };
    // An array of more dimensions has parallel loops of its own, and is too large to copy.
    scop.arrays[array].storage == Storage::Nest
        || (scop.arrays[array].rank() < 2 && scop.statements().iter().any(rewrites))
}

/// Drops the instances whose only effect is a store to the nest's own array that nothing reads.
fn remove_dead_stores(scop: &mut Scop, array: &String) {
    if scop.arrays[array].storage != Storage::Nest {
        return;
    }
    let (flow, mut numbers) = (ValueFlow::of(scop, &[array]), 0..);
    scop.body = replace_statements(std::mem::take(&mut scop.body), &mut |mut statement| {
        let number = numbers.next();
        let stores: Vec<_> = (0..flow.sites.len())
            .filter(|&site| Some(flow.sites[site].statement) == number && flow.sites[site].writes)
            .collect();
        if stores.len() == statement.body.iter().filter(|step| step.has_effect()).count() {
            let read = flow.edges.iter().filter(|(writer, ..)| stores.contains(writer));
            let live = read.fold(statement.domain.empty(), |live, (.., pairs)| live.union(&pairs.domain())).coalesce();
            // Only a much smaller domain is worth its more complicated shape.
            if live.is_empty() {
                return Vec::new();
            } else if (0..live.rank()).any(|level| is_pinned(&live, level) && !is_pinned(&statement.domain, level)) {
                statement.domain = live.gist_params(&scop.assumed);
            }
        }
        vec![statement]
    });
}

/// Whether the outer coordinates determine this one.
fn is_pinned(domain: &Set, level: usize) -> bool {
    let prefix = domain.project_out(Dim::Out, level + 1, domain.rank() - level - 1);
    prefix.identity().project_out(Dim::Out, level, 1).is_injective()
}

/// The sets of sites that values flow between, through memory or through a plain copy.
fn webs(flow: &ValueFlow, statements: &[&Statement]) -> Vec<Vec<usize>> {
    let mut web_of: Vec<_> = (0..flow.sites.len()).collect();
    let same_access = |a: &Site, b: &Site| {
        a.statement == b.statement && (a.position == b.position || statements[a.statement].body.len() == 2)
    };
    let conditional = (1..flow.sites.len())
        .filter(|&site| same_access(&flow.sites[site - 1], &flow.sites[site]))
        .map(|site| (site - 1, site));
    for (a, b) in flow
        .edges
        .iter()
        .map(|&(writer, reader, _)| (writer, reader))
        .chain(conditional)
        .filter(|&(_, b)| b < flow.sites.len())
    {
        let (from, to) = (web_of[a], web_of[b]);
        web_of.iter_mut().filter(|web| **web == from).for_each(|web| *web = to);
    }
    let members = |&web: &usize| (0..web_of.len()).filter(|&site| web_of[site] == web).collect();
    web_of.iter().copied().collect::<IndexSet<_>>().iter().map(members).collect()
}

/// Merges an inner loop's accumulator with the scalar that it starts from and is copied back to.
fn coalesce(scop: &mut Scop, array: &String) {
    let copy = |statement: &&Statement| match (&statement.touches()[..], statement.body.len()) {
        ([from, to], 2) if to.writes && from.elements.dim(Dim::Out) + to.elements.dim(Dim::Out) == 0 => {
            Some((from.array.clone(), to.array.clone()))
        }
        _ => None,
    };
    let copies: Vec<_> = scop.statements().iter().filter_map(copy).collect();
    if let Some((outer, _)) =
        copies.iter().find(|(from, to)| to == array && from != to && copies.contains(&(to.clone(), from.clone())))
    {
        let flow = ValueFlow::of(scop, &[array]);
        let home = Set::new("{ [] }").identity().named(Dim::Out, outer);
        Web { members: (0..flow.sites.len()).collect(), flow: &flow, array }.move_into(scop, &[], &home);
    }
}

/// `reused` has each array that may be privatised, with its flow before any was.
fn privatize(scop: &mut Scop, array: &String, reused: &[(&String, ValueFlow)]) {
    let flow = ValueFlow::of(scop, &[array]);
    for members in
        webs(&flow, &scop.statements()).into_iter().filter(|web| !web.iter().any(|site| flow.see_inputs.contains(site)))
    {
        let web = Web { flow: &flow, members, array };
        let private = web.private_levels(scop);
        let (small, home) = web.like_an_array(scop, &private).unwrap_or_default();
        if !home.is_some_and(|home| web.move_into(scop, &small, &home)) {
            let free = web.otherwise_parallel(scop, &private, reused);
            let levels = if free.len() > small.len() { free } else { small };
            if !levels.is_empty() {
                web.expand(scop, &levels);
            }
        }
    }
}

struct Web<'a> {
    flow: &'a ValueFlow,
    members: Vec<usize>,
    array: &'a String,
}

/// { instance -> [counters at `levels`, subscripts] }
fn private_index(statement: &Statement, position: usize, levels: &[usize]) -> Map {
    let counters: Vec<_> = levels.iter().map(|&level| statement.domain.coordinate(level)).collect();
    let element = &statement.body[position].access().expect("a site is an access").element;
    Map::from_outputs(&statement.domain, &counters).flat_range_product(element).unnamed(Dim::Out)
}

/// Whether the element tells the counter at `level`.
fn determines(elements: &Map, level: usize) -> bool {
    elements.reverse().then(&elements.domain().coordinate(level).to_map()).is_single_valued()
}

impl Web<'_> {
    fn sites(&self) -> impl Iterator<Item = Site> {
        let distinct: IndexSet<_> = self
            .members
            .iter()
            .map(|&site| (self.flow.sites[site].statement, self.flow.sites[site].position))
            .collect();
        distinct.into_iter().map(|(statement, position)| Site { statement, position, writes: false })
    }

    /// The loops that no value flows across, and that the subscripts do not follow already.
    fn private_levels(&self, scop: &Scop) -> Vec<usize> {
        let statements = scop.statements();
        let depth = self.sites().map(|site| statements[site.statement].domain.rank()).min().unwrap_or(0);
        let inner_edges: Vec<_> =
            self.flow.edges.iter().filter(|(_, reader, _)| self.members.contains(reader)).collect();
        let stays_within = |&level: &usize| {
            inner_edges.iter().all(|(.., pairs)| pairs.is_subset(&pairs.equate(Dim::In, level, Dim::Out, level)))
        };
        let reuses = |&level: &usize| {
            let mut touches = self.sites().flat_map(|site| {
                statements[site.statement].touches().into_iter().filter(move |touch| touch.position == site.position)
            });
            touches.any(|touch| !determines(&touch.elements, level))
        };
        (0..depth).filter(stays_within).filter(reuses).filter(|_| !inner_edges.is_empty()).collect()
    }

    /// The outermost of `private` along which only reused storage keeps the web's writers from being parallel.
    fn otherwise_parallel(&self, scop: &Scop, private: &[usize], reused: &[(&String, ValueFlow)]) -> Vec<usize> {
        let all = scop.statements();
        let writers = self.members.iter().map(|&site| self.flow.sites[site]).filter(|site| site.writes);
        let writers: Vec<_> = writers.map(|site| all[site.statement].name()).collect();
        let (mut nodes, mut free) = (&scop.body, Vec::new());
        for level in 0..private.last().map_or(0, |last| last + 1) {
            let holds_web =
                |node: &&Node| node.statements().iter().any(|statement| writers.contains(&statement.name()));
            let Some(Node::Loop(outer)) = nodes.iter().find(holds_web) else { break };
            nodes = &outer.body;
            let mut inside: Vec<_> = outer.statements().into_iter().cloned().collect();
            let names: Vec<_> = inside.iter().map(|statement| statement.domain.name()).collect();
            let crosses = |pairs: &Map| {
                names.contains(&pairs.name(Dim::In))
                    && names.contains(&pairs.name(Dim::Out))
                    && !pairs.is_subset(&pairs.equate(Dim::In, level, Dim::Out, level))
            };
            let only_reused: Vec<_> = reused
                .iter()
                .filter(|(_, flow)| !flow.edges.iter().any(|(.., pairs)| crosses(pairs)))
                .map(|&(array, _)| array)
                .collect();
            for step in inside.iter_mut().flat_map(|statement| &mut statement.body) {
                if step.access().is_some_and(|access| only_reused.contains(&&access.array())) {
                    step.operation = Operation::pure("unused");
                }
            }
            let dependences = Dependences::between(&inside.iter().collect::<Vec<_>>(), level, &scop.assumed);
            let is_free = |cycle: &Vec<usize>| {
                let row: Vec<_> = cycle.iter().map(|&member| inside[member].time[level].clone()).collect();
                !cycle.iter().any(|&member| writers.contains(&inside[member].name()))
                    || dependences.among(cycle).is_parallel(&row)
            };
            // A loop that something else keeps in order is worth it only inside a parallel one.
            let groups =
                if free.is_empty() { vec![(0..inside.len()).collect()] } else { dependences.components(inside.len()) };
            let is_free = groups.iter().all(is_free);
            free.extend((private.contains(&level) && is_free).then_some(level));
        }
        free.truncate(MOST_DIMENSIONS.saturating_sub(scop.arrays[self.array].rank()));
        free
    }

    /// The most of `private` that leave the web no larger than an array that it is used with, and
    /// { private index -> element } if an element of that array could hold it.
    fn like_an_array(&self, scop: &Scop, private: &[usize]) -> Option<(Vec<usize>, Option<Map>)> {
        let statements = scop.statements();
        let mut options = Vec::new();
        for site in self.sites() {
            let statement = statements[site.statement];
            for other in statement
                .touches()
                .into_iter()
                .filter(|touch| scop.arrays[&touch.array].storage == Storage::Program && touch.array != *self.array)
            {
                let levels: Vec<_> =
                    private.iter().copied().filter(|&level| determines(&other.elements, level)).collect();
                let index = private_index(statement, site.position, &levels).intersect_domain(&statement.domain);
                let to_element = index.reverse().then(&other.elements);
                let is_small = to_element.is_injective() || scop.arrays[self.array].rank() == 0;
                let is_result = other.writes
                    && !other.conditional
                    && scop.arrays[&other.array].element == scop.arrays[self.array].element;
                if !levels.is_empty() && is_small {
                    options.push((
                        levels,
                        (is_result && to_element.is_single_valued() && to_element.is_injective()).then_some(to_element),
                    ));
                }
            }
        }
        options.into_iter().max_by_key(|(levels, home)| (levels.len(), home.is_some()))
    }

    fn redirect(&self, scop: &mut Scop, element: impl Fn(&Statement, usize) -> Map) {
        let mut statements = statements_mut(&mut scop.body);
        for site in self.sites() {
            let element = element(statements[site.statement], site.position);
            statements[site.statement].body[site.position].access_mut().expect("a site is an access").redirect(element);
        }
    }

    /// Tries to keep the web in the program's elements.
    fn move_into(&self, scop: &mut Scop, levels: &[usize], home: &Map) -> bool {
        let statements = scop.statements();
        let indices = |site: Site| {
            private_index(statements[site.statement], site.position, levels)
                .intersect_domain(&statements[site.statement].domain)
                .range()
        };
        let all_housed =
            self.sites().all(|site| indices(site).intersect_params(&scop.assumed).is_subset(&home.domain()));
        if !all_housed || scop.arrays[self.array].storage != Storage::Nest {
            return false;
        }
        let (mut moved, home) = (scop.clone(), home.gist_domain(&home.domain()));
        self.redirect(&mut moved, |statement, position| private_index(statement, position, levels).then(&home));
        let arrays = [self.array, &home.name(Dim::Out).unwrap_or_default()];
        let same = ValueFlow::of(scop, &arrays).is_same(&ValueFlow::of(&moved, &arrays));
        if same {
            *scop = moved;
        }
        same
    }

    fn expand(&self, scop: &mut Scop, levels: &[usize]) {
        let (element, rank) = (scop.arrays[self.array].element, scop.arrays[self.array].rank());
        let name = add_array(
            &mut scop.arrays,
            "S_private",
            Array::allocated(Storage::Nest, element, vec![None; levels.len() + rank]),
        );
        self.redirect(scop, |statement, position| private_index(statement, position, levels).named(Dim::Out, &name));

        let last_writes = self
            .flow
            .edges
            .iter()
            .filter(|(writer, reader, _)| self.members.contains(writer) && *reader >= self.flow.sites.len());
        for (number, (writer, _, pairs)) in last_writes.enumerate() {
            let (site, copy) = (self.flow.sites[*writer], format!("Out{number}_{name}"));
            let source = scop.statements()[site.statement].clone();
            let from = pairs
                .reverse()
                .then(&source.body[site.position].access().expect("a site is an access").element)
                .named(Dim::In, &copy);
            let domain = from.domain().gist_params(&scop.assumed).coalesce();
            let to = domain.universe().identity().named(Dim::Out, self.array);
            let load = Access { was: Some(to.clone()), ..Access::new(from.gist_domain(&domain)) };
            let body = vec![
                Instruction { operation: Operation::Load(load), operands: Vec::new(), kind: element },
                Instruction {
                    operation: Operation::Store(Access::new(to)),
                    operands: vec![Operand::Local(0)],
                    kind: element,
                },
            ];
            let statement =
                Statement { time: (0..rank).map(|at| domain.coordinate(at)).collect(), domain, body, ..source };
            scop.body
                .push((0..rank).fold(Node::Statement(statement), |body, _| Node::Loop(Loop::sequential(vec![body]))));
            hedra_poly::order_by_tree(&mut scop.body);
        }
    }
}
