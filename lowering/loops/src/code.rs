//! Has isl generate loops from the schedule tree.
//!
//! Which large tiles hold a point is a hard integer problem. So their loops are generated from the rational
//! shadow, which may add a few empty tiles, and their inside is generated apart, with the tile as parameters.
//! So is the inside of a parallel loop that uses a thread's own arrays. isl could otherwise cut that loop between a
//! write and its read, and the parts could fall to different threads.

use crate::yaml::{Leaf, Shape};
use hedra_isl::{Ast, Dim, Expr, Map, PwAff, Set};
use hedra_poly::{Loop, Node, Operation, Role, Scop, Statement, Storage, Target, statements};
use indexmap::IndexMap;

/// Smaller tiles are generated exactly.
const LARGE_TILE: i64 = 32;

pub struct Code<'a> {
    /// Above each loop of the tree is a mark that [`Code::marked`] resolves. An instance has the outputs of its
    /// statement's accesses, values and branches, in their order.
    pub ast: Ast,
    pub statements: IndexMap<String, &'a Statement>,
    pub(crate) target: Target,
    loops: Vec<&'a Loop>,
    /// The arrays that each CPU thread has a copy of.
    private: Vec<&'a str>,
}

/// What one call of isl generates: the loops from `base` down. The values of those above are parameters.
struct Layer<'s> {
    base: usize,
    context: &'s Set,
    parts_tiles: bool,
    /// What was generated apart, by the name of the statement that stands for it.
    insides: IndexMap<String, (Set, Ast)>,
}

fn is_large(band: &Loop) -> bool {
    band.role != Role::Vector && band.tile.is_some_and(|size| size >= LARGE_TILE)
}

fn outer_name(level: usize) -> String {
    format!("S_outer{level}")
}

/// The points of `domain` at which each of `values` is the parameter for the loop at its level.
fn with_pins(domain: &Set, values: &[PwAff]) -> Set {
    values.iter().enumerate().fold(domain.clone(), |points, (level, value)| {
        let parameter = PwAff::parameter(&outer_name(level));
        points.intersect(&value.eq_set(&parameter.on(&value.domain())))
    })
}

/// Bounds such as n <= 2^30 simplify no loop, and they make isl's numbers very wide.
pub fn without_far_bounds(assumed: &Set) -> Set {
    const FAR: i64 = 1 << 20;
    let near = |set: Set, at| set.lower_bound(Dim::Param, at, -FAR).upper_bound(Dim::Param, at, FAR);
    let looser = assumed.gist(&(0..assumed.dim(Dim::Param)).fold(assumed.universe(), near));
    if assumed.is_subset(&looser) { looser } else { assumed.clone() }
}

impl<'a> Code<'a> {
    pub fn of(scop: &'a Scop) -> Self {
        let private = scop.arrays.iter().filter(|(_, array)| array.storage == Storage::Thread);
        Self::new(&scop.body, &scop.assumed, scop.target, private.map(|(name, _)| name.as_str()).collect())
    }

    /// Generates a GPU's outermost loops and statements. `assumed` must name every parameter.
    pub fn of_nodes(nodes: &'a [Node], assumed: &Set) -> Self {
        Self::new(nodes, assumed, Target::Gpu, Vec::new())
    }

    fn new(nodes: &'a [Node], assumed: &Set, target: Target, private: Vec<&'a str>) -> Self {
        let statements = statements(nodes).into_iter().map(|statement| (statement.name(), statement)).collect();
        let mut code = Self { ast: Ast::Block(Vec::new()), statements, target, loops: Vec::new(), private };
        if !nodes.is_empty() {
            code.ast = code.generate(nodes, 0, &without_far_bounds(assumed), true);
        }
        code
    }

    pub fn marked(&self, name: &str) -> &'a Loop {
        self.loops[name.parse::<usize>().expect("marks are numbers")]
    }

    fn generate(&mut self, nodes: &'a [Node], base: usize, context: &Set, parts_tiles: bool) -> Ast {
        let on_gpu = nodes.iter().flat_map(Node::loops).any(|inner| matches!(inner.role, Role::Block | Role::Thread));
        let mut layer = Layer { base, context, parts_tiles: parts_tiles && !on_gpu, insides: IndexMap::new() };
        let shapes = self.shapes(nodes, base, &mut layer);
        let maps_of = |name: &str| match layer.insides.get(name) {
            Some((tiles, _)) => vec![tiles.universe().identity()],
            None => self.statements[name].body.iter().filter_map(outputs_of).collect(),
        };
        let mut ast = Ast::generate(&crate::yaml::tree(&shapes, context), context, &maps_of);
        ast.edit(&mut |node| {
            if let Ast::Instance { statement, outputs } = node
                && let Some((_, inside)) = layer.insides.get(statement)
            {
                *node = placed(inside.clone(), &outputs[0], base);
            }
        });
        ast
    }

    fn shapes(&mut self, nodes: &'a [Node], depth: usize, layer: &mut Layer) -> Vec<Shape<'a>> {
        let shape = |node: &'a Node| match node {
            Node::Statement(statement) => Shape::Leaf(layer.leaf(&statement.domain, &statement.time)),
            Node::Loop(band) => {
                let mark = self.loops.len();
                self.loops.push(band);
                let is_apart =
                    |inner: &Loop| (layer.parts_tiles && is_large(inner)) || self.shares_private_arrays(inner);
                let body = if is_apart(band) && !band.only_child().is_some_and(is_apart) {
                    vec![Shape::Leaf(self.set_apart(band, depth + 1, layer))]
                } else {
                    self.shapes(&band.body, depth + 1, layer)
                };
                Shape::Loop { mark, band, body }
            }
        };
        nodes.iter().map(shape).collect()
    }

    fn shares_private_arrays(&self, band: &Loop) -> bool {
        let is_shared = |array: &&str| band.statements().iter().filter(|statement| statement.uses(array)).count() > 1;
        band.role == Role::Parallel && self.private.iter().any(is_shared)
    }

    /// Generates the inside of a loop, and returns a statement with an instance for each of its iterations.
    fn set_apart(&mut self, band: &'a Loop, depth: usize, layer: &mut Layer) -> Leaf {
        let context = layer.context;
        let shadow = |statement: &&Statement| statement.schedule(depth).range().intersect_params(context).remove_divs();
        let tiles =
            band.statements().iter().map(shadow).reduce(|all, some| all.union(&some)).expect("a loop has a statement");
        let name = format!("S_tile{}", layer.insides.len());
        let tiles = tiles.coalesce().remove_divs().bounded_hull().named(&name);
        let time: Vec<_> = (0..depth).map(|level| tiles.coordinate(level)).collect();
        let known = with_pins(&tiles, &time).params().hull().intersect(context).aligned_with(context);
        let inside = self.generate(&band.body, depth, &known, layer.parts_tiles && !is_large(band));
        layer.insides.insert(name, (tiles.clone(), inside));
        layer.leaf(&tiles, &time)
    }
}

impl Layer<'_> {
    fn leaf(&self, domain: &Set, time: &[PwAff]) -> Leaf {
        let (outer, own) = time.split_at(self.base);
        let narrowed = || with_pins(domain, outer).detect_equalities().gist_params(self.context).coalesce();
        Leaf { domain: if outer.is_empty() { domain.clone() } else { narrowed() }, time: own.into() }
    }
}

fn outputs_of(step: &hedra_poly::Instruction) -> Option<Map> {
    match &step.operation {
        Operation::Value(function) => Some(function.to_map()),
        Operation::Branch(execution) => Some(execution.clone()),
        _ => step.access().map(|access| access.element.clone()),
    }
}

/// The inside of a loop, below loops that have the values `outer`, in a layer that starts at `base`.
fn placed(mut inside: Ast, outer: &[Expr], base: usize) -> Ast {
    let above = outer.len() - base;
    let replace = |leaf: &Expr| match leaf {
        Expr::Counter(depth) => Some(Expr::Counter(depth + above)),
        Expr::Parameter(name) => {
            (0..outer.len()).find(|&level| outer_name(level) == *name).map(|level| outer[level].clone())
        }
        _ => None,
    };
    inside.edit(&mut |node| {
        node.expressions_mut().into_iter().for_each(|expr| expr.substitute(&replace));
        if let Ast::For { depth, .. } = node {
            *depth += above;
        }
    });
    inside
}
