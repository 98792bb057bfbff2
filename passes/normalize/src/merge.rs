//! Joins the parts of a statement that run the same code.
//!
//!   before: S_0[i, j] : j > 0 { a[j][i] /= d }    S_1[i, j] : j = 0 { a[j][i] /= d }
//!   after:  S_0[i, j] : j >= 0 { a[j][i] /= d }
//!
//! LLVM guards a rotated loop, so the value after it comes from two edges. Once that value has moved into an array
//! element, the two cases no longer differ.

use hedra_isl::{Dim, Map, Set};
use hedra_poly::{Instruction, Node, Operation, Statement};

pub fn merge_equal_statements(nodes: Vec<Node>, context: &Set) -> Vec<Node> {
    let mut merged = Vec::new();
    for mut node in nodes {
        if let Node::Loop(inner) = &mut node {
            inner.body = merge_equal_statements(std::mem::take(&mut inner.body), context);
        } else if let (Some(Node::Statement(previous)), Node::Statement(next)) = (merged.last_mut(), &node)
            && let Some(domain) = join_domains(previous, next, context)
        {
            previous.domain = domain;
            continue;
        }
        merged.push(node);
    }
    merged
}

/// The domain on which `first` stands for both statements, if it is convex.
fn join_domains(first: &Statement, second: &Statement, context: &Set) -> Option<Set> {
    (first.domain.rank() == second.domain.rank() && first.body.len() == second.body.len()).then_some(())?;
    let added = second.domain.named(&first.name());
    let instances = added.intersect_params(context);
    let is_same_map = |own: &Map, other: &Map| {
        own.name(Dim::Out) == other.name(Dim::Out)
            && own
                .intersect_domain(&instances)
                .is_equal(&other.named(Dim::In, &first.name()).intersect_domain(&instances))
    };
    let is_same_instruction = |(own, other): (&Instruction, &Instruction)| {
        let is_same_operation = || match (&own.operation, &other.operation) {
            (Operation::Load(own), Operation::Load(other)) | (Operation::Store(own), Operation::Store(other)) => {
                own.atomic == other.atomic && is_same_map(&own.element, &other.element)
            }
            (Operation::Pure { name, predicate }, Operation::Pure { name: other_name, predicate: other_predicate }) => {
                (name, predicate) == (other_name, other_predicate)
            }
            (Operation::Constant(own), Operation::Constant(other)) => own.to_string() == other.to_string(),
            (Operation::DomainError, Operation::DomainError) => true,
            _ => false,
        };
        (own.kind, &own.operands) == (other.kind, &other.operands) && is_same_operation()
    };
    let is_same = first.body.iter().zip(&second.body).all(is_same_instruction)
        && is_same_map(first.order.as_ref()?, second.order.as_ref()?)
        && first.time.iter().zip(&second.time).all(|(own, other)| is_same_map(&own.to_map(), &other.to_map()));
    let union = is_same.then(|| first.domain.union(&added).coalesce())?;
    (union.piece_count() == 1).then_some(union)
}
