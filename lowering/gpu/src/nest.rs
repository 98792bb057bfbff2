//! Perfect nests of one statement, as the copies and sums of a tile are.

use crate::region::nest;
use hedra_isl::{Dim, Map};
use hedra_poly::{Access, Array, Instruction, Loop, Node, Operation, Role, Scop, Statement, Storage, add_array};

/// A statement in a perfect nest of loops that each have an extent.
pub struct Nest {
    pub loops: Vec<Loop>,
    pub statement: Statement,
}

impl Nest {
    pub fn of(node: &Node) -> Option<Self> {
        let Node::Loop(outer) = node else { return None };
        let chain = outer.chain();
        let [Node::Statement(statement)] = &chain[chain.len() - 1].body[..] else { return None };
        let loops = chain.iter().map(|inner| inner.extent.map(|_| Loop { barrier: false, ..inner.around(vec![]) }));
        Some(Self { loops: loops.collect::<Option<_>>()?, statement: statement.clone() })
    }

    pub fn node(self, barrier: bool) -> Node {
        let first = Loop { barrier, ..self.loops[0].around(vec![]) };
        nest(&std::iter::once(&first).chain(&self.loops[1..]).collect::<Vec<_>>(), self.statement)
    }

    /// Makes this copy take its element from a register, and returns the nest that loads that. Nothing waits for such
    /// a load until the register is read.
    pub fn split_off_load(&mut self, scop: &mut Scop) -> Self {
        let statement = &mut self.statement;
        let times = &statement.time[statement.time.len() - self.loops.len()..];
        let own = self.loops.iter().zip(times).filter(|(inner, _)| inner.role != Role::Thread);
        let (sizes, values): (Vec<_>, Vec<_>) = own.map(|(inner, value)| (inner.extent, value)).unzip();
        let load = statement.body.iter().position(|step| step.access().is_some()).expect("a copy has a load");
        let kind = statement.body[load].kind;
        let name = add_array(&mut scop.arrays, "S_next", Array::allocated(Storage::Thread, kind, sizes));
        let register = Map::from_outputs(&statement.domain, values).named(Dim::Out, &name);
        let mut body = statement.body[..=load].to_vec();
        body.push(Instruction::new(Operation::Store(Access::new(register.clone())), &[load], kind));
        *statement.body[load].access_mut().expect("it is a load") = Access::new(register);
        let loops = self.loops.iter().map(|inner| inner.around(vec![])).collect();
        Self { loops, statement: Statement { body, ..statement.clone() } }
    }
}

/// The nests one after another, with a barrier after the last if one is `wanted`.
pub fn in_sequence(nests: Vec<Nest>, wanted: bool) -> impl Iterator<Item = Node> {
    let count = nests.len();
    nests.into_iter().enumerate().map(move |(at, nest)| nest.node(wanted && at + 1 == count))
}
