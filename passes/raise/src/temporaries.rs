//! Memory that a loop allocates and releases in each iteration becomes an array of the nest's own.
//!
//!   before: for i { t = malloc(8 * n); for j { t[j] = .. } ..; free(t) }
//!   after:  for i { for j { T[j] = .. } .. }
//!
//! The nest never computes with the address, and must not let it out.

use crate::Raised;
use crate::nest::{Kind, Nest, NodeId};
use hedra_bridge::Op;
use hedra_poly::Scalar;
use hedra_poly::libm::{ALLOCATORS, DEALLOCATORS};
use indexmap::IndexSet;

/// What tests see of a temporary's address: one that is aligned, not null, and no other object's.
pub fn address(node: NodeId) -> i64 {
    (1 << 60) + ((node as i64) << 36)
}

impl Nest {
    /// Reads an op that allocates or releases. `None` for any other.
    pub fn temporary_op(&mut self, op: Op, name: &str, operands: &[NodeId]) -> Raised<Option<Option<NodeId>>> {
        let callee = op.text("callee").filter(|_| name == "call").unwrap_or_default();
        if name == "intr.stackrestore" || DEALLOCATORS.contains(&callee.as_str()) {
            return match self.nodes[operands[0]].kind {
                Kind::Temporary => Ok(Some(None)),
                _ => self.unsupported("a loop that frees memory from before it"),
            };
        } else if !matches!(name, "alloca" | "intr.stacksave") && !ALLOCATORS.contains(&callee.as_str()) {
            return Ok(None);
        }
        let node = self.push(Kind::Temporary, &[], Scalar::I64);
        self.mark_pointer(node, true);
        if callee == "calloc" {
            let (zero, bytes) = (self.int(0, Scalar::Int(8)), self.binary("arith.muli", operands[0], operands[1]));
            self.block_operation("set", [node, zero, bytes])?;
        }
        Ok(Some(Some(node)))
    }

    /// Whether `node` is computed from a temporary's address, other than by a test.
    pub fn leads_to_temporary(&self, node: NodeId) -> bool {
        let (mut cone, mut visited) = (IndexSet::from([node]), 0);
        while let Some(found) = cone.get_index(visited).map(|&next| &self.nodes[next]) {
            match found.kind {
                Kind::Temporary => return true,
                Kind::Load(_) => {}
                _ if found.scalar == Scalar::BOOL || found.scalar.is_float() => {}
                _ => cone.extend(&found.operands),
            }
            visited += 1;
        }
        false
    }

    pub fn check_temporaries(&self) -> Raised<()> {
        let mut values = self.nodes.iter().filter(|node| matches!(node.kind, Kind::Store(_) | Kind::Again));
        let any = self.nodes.iter().any(|node| matches!(node.kind, Kind::Temporary));
        if any && values.any(|node| node.operands.iter().any(|&value| self.leads_to_temporary(value))) {
            return self.unsupported("keeping the address of memory that the nest allocates");
        }
        Ok(())
    }
}
