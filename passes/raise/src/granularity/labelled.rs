//! Makes one statement of the nodes that came from ops with one label.

use super::{SCALAR, STATEMENT};
use crate::Raised;
use crate::nest::{Kind, Nest, NodeId, scalar_of};
use crate::statements::{Group, Groups};
use hedra_bridge::Op;
use hedra_isl::{Dim, Set};
use hedra_poly::{Scop, statements_mut};
use indexmap::IndexMap;

#[derive(Default)]
pub struct Labelled {
    /// The first node of each labelled op, with the label.
    starts: Vec<(NodeId, String)>,
    variables: IndexMap<String, usize>,
}

impl Labelled {
    pub fn is_used(&self) -> bool {
        !self.starts.is_empty()
    }

    fn statement_of(&self, node: NodeId) -> &str {
        self.starts.iter().rfind(|(start, _)| *start <= node).map_or("", |(_, name)| name)
    }
}

impl Nest {
    /// Notes an op's label. If the op accesses a scalar it is done with, and the node that it reads is returned.
    pub fn labelled_op(&mut self, op: Op, operands: &[NodeId]) -> Option<Option<NodeId>> {
        self.labelled.starts.push((self.nodes.len(), op.text(STATEMENT)?));
        let (name, (scalar, _)) = (op.text(SCALAR)?, scalar_of([op.operands(), op.results()].concat()[0])?);
        let variable = self.labelled.variables.get(&name).copied().unwrap_or_else(|| self.new_variable(scalar));
        self.labelled.variables.insert(name, variable);
        operands.iter().for_each(|&value| self.assign(variable, value));
        Some(operands.is_empty().then(|| self.read(variable)))
    }

    pub fn group_by_label(&self, assumed: &Set) -> Raised<Groups> {
        let acts =
            |&node: &NodeId| self.is_effect(node) && !self.place_of(node).domain.intersect_params(assumed).is_empty();
        let mut groups: IndexMap<&str, Group> = IndexMap::new();
        for effect in self.needed_accesses().into_iter().filter(acts) {
            let name = self.labelled.statement_of(effect);
            let (group, mut pending) = (groups.entry(name).or_default(), vec![effect]);
            group.effects.insert(effect);
            while let Some(node) = pending.pop() {
                let strays = self.labelled.statement_of(node) != name
                    || self.place_of(node).loops != self.place_of(*group.effects.first().unwrap_or(&effect)).loops;
                if strays && matches!(self.nodes[node].kind, Kind::Load(_) | Kind::Store(_) | Kind::Call { .. }) {
                    return self.unsupported("at this granularity, a loop or an exit under a branch on data");
                } else if group.computed.insert(node) {
                    pending.extend(self.inputs(node));
                }
            }
        }
        Ok(Groups { groups: groups.into_values().collect(), saved: Default::default() })
    }

    /// Gives the statements and scalars of a model their labels as names.
    pub fn with_labels(&self, groups: &Groups, mut scop: Scop) -> Scop {
        if !self.labelled.is_used() {
            return scop;
        }
        let names = self.labelled.variables.iter().map(|(name, number)| (format!("S_carried{number}"), name));
        let names: IndexMap<_, _> = names.collect();
        let renamed = |name: String| names.get(&name).map_or(name, |&label| label.clone());
        scop.arrays = scop.arrays.into_iter().map(|(name, array)| (renamed(name), array)).collect();
        for (statement, group) in statements_mut(&mut scop.body).into_iter().zip(&groups.groups) {
            let name = self.labelled.statement_of(*group.effects.first().expect("a group has an effect"));
            *statement = statement.reindexed(&statement.domain.universe().identity().named(Dim::In, name));
            for access in statement.body.iter_mut().filter_map(|step| step.access_mut()) {
                access.element = access.element.named(Dim::Out, &renamed(access.array()));
            }
        }
        scop
    }
}
