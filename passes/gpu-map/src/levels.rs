//! Decides what runs the sequential loops around parallel ones, and puts barriers between their parts.
//!
//! - The host does, with a launch for each part, if the parts are heavy.
//! - A resident kernel does if they are light: all its blocks run the loops, and meet after each part.
//! - A factorisation or dynamic program is tiled by element. The host launches a diagonal of tiles at a time, and
//!   one block runs all the loops of a tile, with its threads meeting after each part.

use crate::Mapper;
use crate::rewrite::has_kernel;
use hedra_deps::Dependences;
use hedra_isl::{Set, attempt};
use hedra_poly::{BUDGET, Loop, Node, Role, into_statements, statements, statements_mut};
use hedra_schedule::row_at;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Host,
    Resident,
    Block,
}

/// `nodes`, which are inside `depth` loops, in one more loop that has a single iteration.
fn once(mut nodes: Vec<Node>, depth: usize, role: Role) -> Loop {
    for statement in statements_mut(&mut nodes) {
        statement.time.insert(depth, statement.domain.constant(0));
    }
    Loop { role, extent: (role == Role::Thread).then_some(1), ..Loop::sequential(nodes) }
}

/// For each part inside `depth` loops, the length of the longest chain of other parts that it must wait for.
pub fn stages(parts: &[&[Node]], depth: usize, assumed: &Set) -> Vec<usize> {
    let owned = parts
        .iter()
        .enumerate()
        .flat_map(|(part, nodes)| statements(nodes).into_iter().map(move |statement| (part, statement)));
    let (owners, all): (Vec<_>, Vec<_>) = owned.unzip();
    let mut edges = Vec::new();
    if parts.len() > 1 {
        let dependences = Dependences::between(&all, depth, assumed);
        let ends = dependences.iter().map(|edge| (owners[edge.source], owners[edge.sink]));
        edges.extend(ends.filter(|(a, b)| a != b).map(|(a, b)| (a.max(b), a.min(b))));
    }
    edges.sort();
    let mut stages = vec![0; parts.len()];
    edges.into_iter().for_each(|(later, earlier)| stages[later] = stages[later].max(stages[earlier] + 1));
    stages
}

impl Mapper<'_> {
    /// Maps `nodes`, which `level` reaches inside `depth` loops; `None` if they leave threads nothing to share.
    pub fn sequence(&mut self, nodes: &[Node], depth: usize, level: Level) -> Option<Vec<Node>> {
        let nodes = &if level == Level::Host { self.merge(nodes, depth) } else { nodes.into() };
        let shared: Vec<_> = nodes.iter().map(|node| self.shared_part(node, depth, level)).collect();
        shared.iter().any(Option::is_some).then_some(())?;
        let (mut parts, mut start) = (Vec::new(), 0);
        for run in shared.chunk_by(|a, b| a.is_none() && b.is_none()) {
            let original = &nodes[start..start + run.len()];
            parts.push((original, run[0].clone().unwrap_or_else(|| self.serial(original.into(), depth, level))));
            start += run.len();
        }
        Some(if level == Level::Host {
            parts.into_iter().map(|(_, part)| part).collect()
        } else {
            self.with_barriers(parts, depth)
        })
    }

    /// How many of the loops that `outer` starts with carry no dependence.
    pub fn parallel_loops(&self, outer: &Loop, depth: usize) -> usize {
        let statements = outer.statements();
        let dependences = Dependences::between(&statements, depth, self.assumed);
        (depth..depth + outer.chain().len())
            .take_while(|&level| dependences.is_parallel(&row_at(&statements, level)))
            .count()
    }

    fn shared_part(&mut self, node: &Node, depth: usize, level: Level) -> Option<Node> {
        let Node::Loop(outer) = node else { return None };
        if outer.role == Role::Block {
            return Some(node.clone());
        } else if has_kernel(node) {
            return Some(Node::Loop(outer.around(self.sequence(&outer.body, depth + 1, level)?)));
        }
        let parallel = self.parallel_loops(outer, depth);
        if let Some(kernel) = self.histogram(outer, depth, parallel).filter(|_| level != Level::Block) {
            return Some(kernel);
        } else if level == Level::Host
            && let Some(blocked) = attempt(BUDGET / 2, || self.blocked(outer, depth, parallel)).ok().flatten()
        {
            return self.resident(&blocked, depth).or_else(|| self.shared_part(&blocked, depth, level));
        } else if parallel > 0 || level == Level::Block {
            let plan = self.plan(outer, depth, parallel, level);
            if parallel > 0 || plan.sum.is_some() {
                return Some(self.kernel(outer, depth, &plan));
            }
        } else if level == Level::Host {
            let tiled = self.by_element(node, depth).or_else(|| self.wavefront(outer, depth));
            if let Some(mapped) = tiled.or_else(|| self.resident(node, depth)) {
                return Some(mapped);
            }
        }
        Some(Node::Loop(outer.around(self.sequence(&outer.body, depth + 1, level)?)))
    }

    /// One kernel for the sequential loop `node`, if all under it is light.
    fn resident(&mut self, node: &Node, depth: usize) -> Option<Node> {
        (self.sizes.resident && self.is_light(node, depth)).then_some(())?;
        let resident = once(vec![node.clone()], depth, Role::Resident);
        let body = vec![self.shared_part(&resident.body[0], depth + 1, Level::Resident)?];
        Some(Node::Loop(resident.around(body)))
    }

    /// Whether each parallel band under `node` suits blocks of one size and few registers.
    fn is_light(&self, node: &Node, depth: usize) -> bool {
        let Node::Loop(outer) = node else { return true };
        if outer.role == Role::Block {
            return true;
        }
        match self.parallel_loops(outer, depth) {
            0 => outer.body.iter().all(|inner| self.is_light(inner, depth + 1)),
            parallel => {
                parallel == outer.loops().len()
                    || parallel == 1 && self.plan(outer, depth, parallel, Level::Resident).sum.is_some()
            }
        }
    }

    fn by_element(&mut self, node: &Node, depth: usize) -> Option<Node> {
        let statements = into_statements(vec![node.clone()], depth);
        let outer = hedra_tile::by_element(statements, self.sizes.element_tile, self.assumed)?;
        let Some(tiles) = outer.only_child().filter(|inner| inner.tile.is_some()) else {
            return Some(self.serial(vec![Node::Loop(outer)], depth, Level::Host));
        };
        let body = self.in_block(&tiles.body, depth + 2);
        Some(Node::Loop(outer.around(vec![Node::Loop(Loop { role: Role::Block, ..tiles.around(body) })])))
    }

    pub fn in_block(&mut self, nodes: &[Node], depth: usize) -> Vec<Node> {
        self.sequence(nodes, depth, Level::Block)
            .unwrap_or_else(|| vec![self.serial(nodes.into(), depth, Level::Block)])
    }

    /// Gives `nodes` to one block, or within a block to one thread.
    pub fn serial(&mut self, nodes: Vec<Node>, depth: usize, level: Level) -> Node {
        let mut one = once(nodes, depth, if level == Level::Block { Role::Thread } else { Role::Block });
        if level == Level::Block {
            self.tune_inner_loops(&mut one.body, depth + 1, true);
        } else {
            one.body = self.in_block(&one.body, depth + 1);
        }
        Node::Loop(one)
    }

    /// Each part comes with the nodes that it was made from. Parts that do not depend on each other share a barrier.
    fn with_barriers(&self, parts: Vec<(&[Node], Node)>, depth: usize) -> Vec<Node> {
        let stages = stages(&parts.iter().map(|&(nodes, _)| nodes).collect::<Vec<_>>(), depth, self.assumed);
        let mut staged: Vec<_> = stages.into_iter().zip(parts.into_iter().map(|(_, part)| part)).collect();
        staged.sort_by_key(|&(stage, _)| stage);
        for stage in staged.chunk_by_mut(|a, b| a.0 == b.0) {
            if let [.., (_, Node::Loop(last))] = stage {
                last.barrier = true;
            }
        }
        staged.into_iter().map(|(_, part)| part).collect()
    }
}
