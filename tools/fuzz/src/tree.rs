//! Source text as a tree of templates, which is all the structure that shrinking needs.

use std::fmt;

/// Shrinking replaces a node by a child of the same kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeKind {
    Statement,
    /// A statement whose children are valid only inside it.
    Scope,
    /// A C expression, which may also be replaced by `1`.
    Expression,
    /// An expression that has the program's element type.
    Value,
    /// A node that is never replaced, such as an array element or a scalar.
    Lvalue,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Tree {
    kind: NodeKind,
    /// Has an `@` for each child.
    template: String,
    children: Vec<Tree>,
}

impl NodeKind {
    pub fn create_node(self, template: impl Into<String>, children: impl Into<Vec<Tree>>) -> Tree {
        Tree { kind: self, template: template.into(), children: children.into() }
    }

    pub fn create_leaf(self, text: impl ToString) -> Tree {
        self.create_node(text.to_string(), [])
    }
}

pub fn create_block(statements: impl Into<Vec<Tree>>) -> Tree {
    let statements = statements.into();
    NodeKind::Statement.create_node("@".repeat(statements.len()), statements)
}

impl Tree {
    /// Returns the trees that differ from this one by one smaller node, outermost nodes first.
    pub fn list_shrink_candidates(&self) -> Vec<Tree> {
        let minimal = match self.kind {
            NodeKind::Statement | NodeKind::Scope => Some(create_block([])),
            NodeKind::Expression => (!self.children.is_empty()).then(|| NodeKind::Expression.create_leaf(1)),
            NodeKind::Value | NodeKind::Lvalue => None,
        };
        let children = self.children.iter().filter(|child| child.kind == self.kind && self.kind != NodeKind::Scope);
        let mut trees: Vec<_> = minimal.into_iter().chain(children.cloned()).collect();
        trees.retain(|tree| tree.to_string().len() < self.to_string().len());
        for (index, child) in self.children.iter().enumerate() {
            trees.extend(child.list_shrink_candidates().into_iter().map(|child| {
                let mut tree = self.clone();
                tree.children[index] = child;
                tree
            }));
        }
        trees
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut children = self.children.iter();
        self.template.split('@').try_for_each(|text| {
            f.write_str(text)?;
            children.next().map_or(Ok(()), |child| child.fmt(f))
        })
    }
}
