//! The schedule tree: loops around statements.
//!
//! A loop's value lives in its statements ([`Statement::time`]), so that moving a statement moves its schedule.

use crate::Statement;
use crate::scop::keywords;

keywords!(
    /// How a loop's iterations run. With any role but `Sequential` and `Unrolled` they run in no set order.
    Role {
        Sequential = "sequential",
        Unrolled = "unrolled",
        /// Shared among CPU threads.
        Parallel = "parallel",
        /// In the lanes of vectors. On a GPU, interleaved in one thread.
        Vector = "vector",
        /// Has one iteration, which all the blocks of a GPU grid run together. They meet at its barriers.
        Resident = "resident",
        /// Shared among the blocks of a GPU grid.
        Block = "block",
        /// Shared among the threads of a GPU block.
        Thread = "thread",
    }
);

impl Role {
    pub fn is_concurrent(self) -> bool {
        !matches!(self, Role::Sequential | Role::Unrolled)
    }
}

#[derive(Clone)]
pub enum Node {
    Loop(Loop),
    Statement(Statement),
}

#[derive(Clone)]
pub struct Loop {
    pub role: Role,
    /// Accesses marked `held` stay in registers for the whole of this loop, where their tile is full.
    pub holds: bool,
    /// A GPU block's threads meet after this loop; if it is in no block loop, a resident grid's do.
    pub barrier: bool,
    /// This thread loop's threads share one update whose order does not matter. Each has an accumulator of its own,
    /// and those are combined in a fixed order. For an atomic update, the block has a cell of its own.
    pub combines: bool,
    /// The loop steps over tiles of this size. For a vector loop, the number of lanes.
    pub tile: Option<i64>,
    /// The loop's values lie in `0..extent`. A tile is full when such loops take all their values.
    pub extent: Option<i64>,
    pub body: Vec<Node>,
}

impl Loop {
    pub fn sequential(body: Vec<Node>) -> Self {
        Self { role: Role::Sequential, holds: false, barrier: false, combines: false, tile: None, extent: None, body }
    }

    /// The same kind of loop around another body.
    pub fn around(&self, body: Vec<Node>) -> Self {
        Self { body, ..*self }
    }

    pub fn statements(&self) -> Vec<&Statement> {
        statements(&self.body)
    }

    /// The loop that is this loop's whole body.
    pub fn only_child(&self) -> Option<&Loop> {
        match self.body.as_slice() {
            [Node::Loop(child)] => Some(child),
            _ => None,
        }
    }

    /// This loop and those perfectly nested in it.
    pub fn chain(&self) -> Vec<&Loop> {
        std::iter::successors(Some(self), |outer| outer.only_child()).collect()
    }

    /// This loop and all below it, parents first.
    pub fn loops(&self) -> Vec<&Loop> {
        std::iter::once(self).chain(self.body.iter().flat_map(Node::loops)).collect()
    }
}

impl Node {
    pub fn statements(&self) -> Vec<&Statement> {
        statements(std::slice::from_ref(self))
    }

    pub fn loops(&self) -> Vec<&Loop> {
        match self {
            Node::Loop(outer) => outer.loops(),
            Node::Statement(_) => Vec::new(),
        }
    }
}

/// The statements under `nodes`, in the order of the text.
pub fn statements(nodes: &[Node]) -> Vec<&Statement> {
    fn below(node: &Node) -> Vec<&Statement> {
        match node {
            Node::Loop(inner) => statements(&inner.body),
            Node::Statement(statement) => vec![statement],
        }
    }
    nodes.iter().flat_map(below).collect()
}

pub fn statements_mut(nodes: &mut [Node]) -> Vec<&mut Statement> {
    fn below(node: &mut Node) -> Vec<&mut Statement> {
        match node {
            Node::Loop(inner) => statements_mut(&mut inner.body),
            Node::Statement(statement) => vec![statement],
        }
    }
    nodes.iter_mut().flat_map(below).collect()
}

/// Takes the statements out of `nodes`, keeping their times for the first `depth` loops only.
pub fn into_statements(nodes: Vec<Node>, depth: usize) -> Vec<Statement> {
    let below = |node| match node {
        Node::Loop(inner) => into_statements(inner.body, depth),
        Node::Statement(mut statement) => {
            statement.time.truncate(depth);
            vec![statement]
        }
    };
    nodes.into_iter().flat_map(below).collect()
}

/// Replaces each statement by what `edit` makes of it, and removes the loops that are left empty.
pub fn replace_statements(nodes: Vec<Node>, edit: &mut dyn FnMut(Statement) -> Vec<Statement>) -> Vec<Node> {
    let mut replaced = Vec::new();
    for node in nodes {
        match node {
            Node::Statement(statement) => replaced.extend(edit(statement).into_iter().map(Node::Statement)),
            Node::Loop(inner) => {
                let body = replace_statements(inner.body, edit);
                replaced.extend((!body.is_empty()).then(|| Node::Loop(Loop { body, ..inner })));
            }
        }
    }
    replaced
}

/// Takes the tree's order as the original one: each statement's positions in the tree, between its loops' values.
pub fn order_by_tree(nodes: &mut [Node]) {
    fn visit(nodes: &mut [Node], path: &[i64], length: usize) {
        for (node, position) in nodes.iter_mut().zip(0..) {
            let path = [path, &[position]].concat();
            match node {
                Node::Loop(inner) => visit(&mut inner.body, &path, length),
                Node::Statement(Statement { domain, order, time, .. }) => {
                    let entry = |at: usize| match (at % 2, time.get(at / 2)) {
                        (1, Some(value)) => value.clone(),
                        (1, None) => domain.constant(0),
                        _ => domain.constant(path.get(at / 2).copied().unwrap_or(0)),
                    };
                    *order = Some(hedra_isl::Map::from_outputs(domain, &(0..length).map(entry).collect::<Vec<_>>()));
                }
            }
        }
    }
    let depth = statements(nodes).iter().map(|statement| statement.time.len()).max().unwrap_or(0);
    visit(nodes, &[], 2 * depth + 1);
}
