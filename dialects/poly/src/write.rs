//! Writes a model into its `poly.scop`.

use crate::repeat::{Round, RoundBuilder};
use crate::{Access, Array, Instruction, Node, Operation, Scalar, Scop, Statement, Target};
use hedra_bridge::{Builder, Spec, Type, Value};
use hedra_isl::{Set, UnionPwAff};
use indexmap::IndexMap;

impl Scop {
    /// Builds an empty `poly.scop`. `assumed` must name the parameters in their order.
    pub fn create(b: Builder, target: Target, parameters: IndexMap<String, Value>, assumed: Set) -> Self {
        let values: Vec<_> = parameters.values().copied().collect();
        let op = b.op("poly.scop", &values).string("target", target).string("assumed", &assumed);
        let op = op.results(&[b.kind("i1")]).region(&[]).build();
        Self { op, target, parameters, assumed, arrays: IndexMap::new(), body: Vec::new() }
    }

    pub fn write(&self) {
        self.op.body().ops().into_iter().rev().for_each(|op| op.erase());
        let b = Builder::before(self.op).inside(self.op.body());
        self.op.set_attr("target", b.string(&self.target.to_string()));
        self.op.set_attr("assumed", b.string(&self.assumed.to_string()));
        self.arrays.iter().for_each(|(name, array)| write_array(b, name, array));
        self.body.iter().for_each(|node| write_node(b, node, 0));
    }
}

fn write_array(b: Builder, name: &str, array: &Array) {
    let sizes = array.sizes.iter().map(|size| size.map_or("?".into(), |size| size.to_string()));
    let shape = b.strings(array.strides.iter().map(ToString::to_string).chain(sizes));
    let op = b.op("poly.array", array.base.as_slice()).string("id", name).string("storage", array.storage);
    let op = op.with(Some(array.table_rank).filter(|&rank| rank > 0), |op, rank| op.parsed("table_rank", rank));
    let op = op.with(Some(array.cell).filter(|&cell| cell > 1), |op, cell| op.parsed("cell", cell));
    let op = op.with(array.indexed_by.as_ref(), |op, (name, stride)| {
        op.attr("indexed_by", b.strings([name, &stride.to_string()]))
    });
    let op = op.with(array.reach.as_ref(), |op, names| op.attr("reach", b.strings(names)));
    op.with(array.record, |op, record| op.parsed("record", record))
        .flag("dead", array.dead)
        .flag("unmeasured", array.unmeasured)
        .attr("shape", shape)
        .parsed("element", array.element)
        .build();
}

fn write_node(b: Builder, node: &Node, depth: usize) {
    match node {
        Node::Statement(statement) => write_statement(b.at(statement.location), statement),
        Node::Loop(inner) => {
            let statements = inner.statements();
            let value = UnionPwAff::join(statements.iter().map(|statement| &statement.time[depth]));
            let op = b.op("poly.loop", &[]).string("role", inner.role).string("value", value.drop_unused_params());
            let op = op.flag("holds", inner.holds).flag("barrier", inner.barrier).flag("combines", inner.combines);
            let op = op.with(inner.tile, |op, size| op.parsed("tile", size));
            let op = op.with(inner.extent, |op, size| op.parsed("extent", size)).region(&[]).build();
            inner.body.iter().for_each(|child| write_node(b.inside(op.body()), child, depth + 1));
        }
    }
}

fn write_statement(b: Builder, statement: &Statement) {
    let op = b.op("poly.stmt", &[]).string("domain", statement.domain.drop_unused_params());
    let op = op.with(statement.order.as_ref(), |op, order| op.string("order", order.drop_unused_params()));
    let b = b.inside(op.region(&[]).build().body());
    statement
        .build(b, write_repeat, &mut |b, position, operands| write_instruction(b, &statement.body[position], operands));
}

fn write_repeat(b: Builder, enter: Value, starts: &[Value], results: &[Type], round: RoundBuilder) -> Vec<Value> {
    let operands = [&[enter], starts].concat();
    let kinds: Vec<_> = operands.iter().map(|operand| operand.kind()).collect();
    let op = b.op("poly.repeat", &operands).results(results).region(&kinds).build();
    let (b, arguments) = (b.inside(op.body()), op.body().arguments());
    let Round { again, next, last } = round(b, arguments[0], &arguments[1..]);
    b.op("poly.again", &[vec![again], next, last].concat()).build();
    op.results()
}

fn write_instruction(b: Builder, step: &Instruction, operands: &[Value]) -> Option<Value> {
    let accessing = |op: Spec, access: &Access| {
        let op = op.string("element", access.element.drop_unused_params()).flag("held", access.held);
        let op = op.with(access.atomic, |op, name| op.string("atomic", name));
        op.with(access.was.as_ref(), |op, was| op.string("was", was.drop_unused_params()))
    };
    let op = match &step.operation {
        Operation::Constant(value) => b.op("arith.constant", &[]).attr("value", *value),
        Operation::Pure { name, predicate } => crate::pure_op(b, name, *predicate, operands),
        Operation::Value(function) => b.op("poly.value", &[]).string("function", function.drop_unused_params()),
        Operation::Load(access) if step.index().is_some() => accessing(b.op("poly.gather", operands), access),
        Operation::Store(access) if step.index().is_some() => accessing(b.op("poly.scatter", operands), access),
        Operation::Load(access) => accessing(b.op("poly.load", operands), access),
        Operation::Store(access) => accessing(b.op("poly.store", operands), access),
        Operation::Call { callee, sets_errno } => {
            let is_masked = Scalar::of(operands[0].kind()) == Some(Scalar::BOOL);
            let name = if is_masked { "poly.masked_call" } else { "poly.call" };
            b.op(name, operands).string("callee", callee).flag("sets_errno", *sets_errno)
        }
        Operation::Branch(execution) => {
            b.op("poly.branch", operands).string("execution", execution.drop_unused_params())
        }
        Operation::DomainError => b.op("poly.domain_error", operands),
        Operation::Repeat | Operation::Carried | Operation::Again => unreachable!("a loop is written whole"),
    };
    if matches!(step.operation, Operation::Store(_) | Operation::DomainError | Operation::Branch(_)) {
        op.build();
        return None;
    }
    Some(op.typed(step.kind))
}
