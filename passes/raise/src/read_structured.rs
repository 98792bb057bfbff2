//! Reads `affine` and `scf` loops on memrefs. The originals stay, under `scf.if`, for when the model does not run.

use crate::Raised;
use crate::nest::{Nest, NodeId, scalar_of};
use hedra_bridge::{Affine, AffineOp, Block, Builder, Op, Value};
use hedra_poly::{Predicate, Scalar};
use indexmap::IndexMap;

fn is_loop(op: Op) -> bool {
    op.is("affine.for") || op.is("scf.for")
}

fn depth_of(op: Op) -> usize {
    let inner = (0..2).flat_map(|region| op.blocks(region)).flat_map(Block::ops).map(depth_of);
    usize::from(is_loop(op)) + inner.max().unwrap_or(0)
}

/// Raises each run of neighbouring loops in `block`; failing that its single loops, and then what is inside them.
pub fn raise_within(block: Block, least_depth: usize) {
    for run in block.ops().chunk_by(|&a, &b| is_loop(a) && is_loop(b) && a.results().is_empty()) {
        if run.len() > 1 && raise(run, least_depth) {
            continue;
        }
        for &op in run {
            let is_raised =
                op.has("hedra.original") || op.is("poly.scop") || (is_loop(op) && raise(&[op], least_depth));
            if !is_raised {
                (0..2).flat_map(|region| op.blocks(region)).for_each(|inner| raise_within(inner, least_depth));
            }
        }
    }
}

fn raise(run: &[Op], least_depth: usize) -> bool {
    let (b, results) = (Builder::before(run[0]), run[run.len() - 1].results());
    let entry = b.at_start(run[0].ancestors().find(|outer| outer.is("func.func")).unwrap_or(b.parent()).body());
    let slots: Vec<_> = results
        .iter()
        .map(|result| entry.op("memref.alloca", &[]).segments(&[0, 0]).typed(format_args!("memref<{}>", result.kind())))
        .collect();
    let raised = crate::build(b, run.iter().map(|&op| depth_of(op)).max().unwrap_or(0), least_depth, |nest| {
        let mut reader = Reader { nest, values: IndexMap::new() };
        run.iter().try_for_each(|&op| reader.op(op))?;
        results.iter().zip(&slots).try_for_each(|(&result, &slot)| {
            let (value, address) = (reader.node(result)?, reader.node(slot)?);
            reader.nest.store(value, address)
        })
    });
    let scop = match raised {
        Ok(scop) => scop,
        Err(refusal) => {
            refusal.report(b.location, run[0].ancestors().any(is_loop));
            slots.iter().filter_map(|slot| slot.defining_op()).for_each(Op::erase);
            return false;
        }
    };
    let kinds: Vec<_> = results.iter().map(|result| result.kind()).collect();
    let choice = b
        .op("scf.if", &[scop.op.result()])
        .results(&kinds)
        .region(&[])
        .region(&[])
        .flag("hedra.original", true)
        .build();
    results.iter().zip(choice.results()).for_each(|(old, new)| old.replace_uses_with(new));
    let (modelled, original) = (b.inside(choice.blocks(0)[0]), b.inside(choice.blocks(1)[0]));
    let loaded: Vec<_> =
        slots.iter().zip(kinds).map(|(&slot, kind)| modelled.op("memref.load", &[slot]).value(kind)).collect();
    modelled.op("scf.yield", &loaded).build();
    run.iter().for_each(|&op| original.adopt(op));
    original.op("scf.yield", &results).build();
    true
}

struct Reader<'a> {
    nest: &'a mut Nest,
    values: IndexMap<Value, NodeId>,
}

impl Reader<'_> {
    fn node(&mut self, value: Value) -> Raised<NodeId> {
        let constant = value
            .defining_op()
            .filter(|op| op.is("arith.constant"))
            .and_then(|op| op.attr("value"))
            .zip(scalar_of(value));
        match (self.values.get(&value), constant) {
            (Some(&node), _) => Ok(self.nest.visible(node)),
            (None, Some((literal, (scalar, _)))) => Ok(self.nest.constant(literal, scalar)),
            (None, None) => self.nest.outer(value),
        }
    }

    fn nodes(&mut self, values: &[Value]) -> Raised<Vec<NodeId>> {
        values.iter().map(|&value| self.node(value)).collect()
    }

    fn affine(&mut self, expr: &Affine, operands: &[NodeId]) -> NodeId {
        let (op, a, b) = match expr {
            Affine::Constant(value) => return self.nest.int(*value, Scalar::I64),
            Affine::Operand(position) => return operands[*position],
            Affine::Binary(op, a, b) => (op, self.affine(a, operands), self.affine(b, operands)),
        };
        match op {
            AffineOp::Add => self.nest.exact("arith.addi", a, b),
            AffineOp::Mul => self.nest.exact("arith.muli", a, b),
            AffineOp::FloorDiv => self.nest.binary("arith.floordivsi", a, b),
            AffineOp::CeilDiv => self.nest.binary("arith.ceildivsi", a, b),
            AffineOp::Mod => {
                let quotient = self.nest.binary("arith.floordivsi", a, b);
                let whole = self.nest.exact("arith.muli", quotient, b);
                self.nest.exact("arith.subi", a, whole)
            }
        }
    }

    /// Applies one of an op's maps to the first of `operands`, which it takes off.
    fn apply(&mut self, op: Op, map: &str, operands: &mut Vec<NodeId>) -> Vec<NodeId> {
        let Some((results, count)) = op.attr(map).and_then(|map| map.as_affine_map()) else {
            return std::mem::take(operands);
        };
        let taken: Vec<_> = operands.drain(..count).collect();
        results.iter().map(|expr| self.affine(expr, &taken)).collect()
    }

    fn fold(&mut self, name: &str, values: Vec<NodeId>) -> NodeId {
        values.into_iter().reduce(|a, b| self.nest.binary(name, a, b)).unwrap_or_else(|| self.nest.int(1, Scalar::BOOL))
    }

    /// The address that a load or store gives by its operands from `first` on.
    fn address(&mut self, op: Op, first: usize) -> Raised<NodeId> {
        let memref = op.operand(first);
        let (base, mut indices) = (self.node(memref)?, self.nodes(&op.operands()[first + 1..])?);
        let Some((sizes, element)) =
            memref.kind().as_memref().and_then(|(sizes, element)| Some((sizes, Scalar::of(element)?)))
        else {
            return self.nest.unsupported(format_args!("type {}", memref.kind()));
        };
        let mut offset = self.nest.int(0, Scalar::I64);
        for (dimension, (index, size)) in self.apply(op, "map", &mut indices).into_iter().zip(sizes).enumerate() {
            let size = match size {
                Some(size) => self.nest.int(size, Scalar::I64),
                None => self.nest.size(memref, dimension),
            };
            let rows = if dimension == 0 { offset } else { self.nest.exact("arith.muli", offset, size) };
            offset = self.nest.exact("arith.addi", rows, index);
        }
        let bytes = self.nest.int(element.bytes(), Scalar::I64);
        Ok(self.nest.offset(base, offset, bytes))
    }

    /// Reads a block, and returns what it yields.
    fn block(&mut self, block: Block) -> Raised<Vec<NodeId>> {
        let ops = block.ops();
        let (last, rest) = ops.split_last().expect("a block has a terminator");
        rest.iter().try_for_each(|&op| self.op(op))?;
        self.nodes(&last.operands())
    }

    fn op(&mut self, op: Op) -> Raised<()> {
        (self.nest.location, self.nest.current_op) = (op.location(), Some(op));
        let (name, scalar) = (op.name(), op.results().pop().and_then(scalar_of).map(|(scalar, _)| scalar));
        let mut operands = self.nodes(&op.operands())?;
        let results = match (name.as_str(), scalar) {
            ("affine.for", _) => {
                let (lower, upper) =
                    (self.apply(op, "lowerBoundMap", &mut operands), self.apply(op, "upperBoundMap", &mut operands));
                let step = self.nest.int(op.int("step").unwrap_or(1), Scalar::I64);
                let bounds = [self.fold("arith.maxsi", lower), self.fold("arith.minsi", upper), step];
                self.counted_loop(op, bounds, &operands)?
            }
            ("scf.for", _) if !op.has("unsignedCmp") => {
                self.counted_loop(op, [operands[0], operands[1], operands[2]], &operands[3..])?
            }
            ("affine.if", _) => {
                let constraints = op.attr("condition").and_then(|set| set.as_integer_set()).unwrap_or_default();
                let tests = constraints.iter().map(|(expr, is_equality)| {
                    let (value, zero) = (self.affine(expr, &operands), self.nest.int(0, Scalar::I64));
                    self.nest.compare(if *is_equality { Predicate::Eq } else { Predicate::Ge }, value, zero)
                });
                let tests = tests.collect();
                let condition = self.fold("arith.andi", tests);
                self.conditional(op, condition)?
            }
            ("scf.if", _) => self.conditional(op, operands[0])?,
            ("affine.store" | "memref.store", _) => {
                let address = self.address(op, 1)?;
                self.nest.store(operands[0], address).map(|()| Vec::new())?
            }
            ("affine.load" | "memref.load", Some(scalar)) => {
                let address = self.address(op, 0)?;
                vec![self.nest.load(address, scalar, false)?]
            }
            ("affine.apply" | "affine.min" | "affine.max", _) => {
                let values = self.apply(op, "map", &mut operands);
                vec![self.fold(if name == "affine.min" { "arith.minsi" } else { "arith.maxsi" }, values)]
            }
            ("memref.dim", _) if let Some(dimension) = self.nest.as_int(operands[1]) => {
                vec![self.nest.size(op.operand(0), dimension as usize)]
            }
            ("arith.constant", Some(_)) => Vec::new(),
            ("arith.index_cast", Some(scalar)) => vec![self.nest.resize(operands[0], scalar, false)],
            ("arith.select", Some(_)) => vec![self.nest.choice(operands[0], operands[1], operands[2])],
            (_, Some(_))
                if let Some(function) = name.strip_prefix("math.")
                    && let Some(node) = self.nest.math_call(&function.replace("powf", "pow"), &operands) =>
            {
                vec![node]
            }
            (_, Some(scalar))
                if (name.starts_with("arith.") || name.starts_with("math."))
                    && op.results().len() == 1
                    && name != "arith.index_castui" =>
            {
                vec![self.nest.op(
                    &name,
                    hedra_poly::predicate_of(op),
                    &operands,
                    scalar,
                    crate::llvm_ops::is_exact(op),
                )]
            }
            _ => return self.nest.unsupported(format_args!("'{name}'")),
        };
        self.values.extend(op.results().into_iter().zip(results));
        Ok(())
    }

    fn conditional(&mut self, op: Op, condition: NodeId) -> Raised<Vec<NodeId>> {
        let (start, sides) = (self.nest.here, self.nest.branch(condition));
        let mut yielded = [Vec::new(), Vec::new()];
        for side in 0..2 {
            self.nest.here = sides[side];
            if let Some(&block) = op.blocks(side).first() {
                yielded[side] = self.block(block)?;
            }
        }
        self.nest.here = start;
        Ok(yielded[0]
            .iter()
            .zip(&yielded[1])
            .map(|(&a, &b)| self.nest.merge(&[(sides[0], a), (sides[1], b)]))
            .collect())
    }

    fn counted_loop(&mut self, op: Op, [first, end, step]: [NodeId; 3], starts: &[NodeId]) -> Raised<Vec<NodeId>> {
        let variables: Vec<_> =
            starts.iter().map(|&start| self.nest.new_variable(self.nest.nodes[start].scalar)).collect();
        variables.iter().zip(starts).for_each(|(&variable, &start)| self.nest.assign(variable, start));
        let (outside, unit) = (self.nest.here, self.nest.as_int(step) == Some(1));
        let counter = self
            .nest
            .open_loop(unit.then_some((first, 1)), true)
            .unwrap_or_else(|| self.nest.induction(first, step, true));
        let continues = self.nest.compare(Predicate::Lt, counter, end);
        let [body, exit] = self.nest.branch(continues);
        self.nest.here = body;
        let carried: Vec<_> = variables.iter().map(|&variable| self.nest.read(variable)).collect();
        self.values.extend(op.body().arguments().into_iter().zip([counter].into_iter().chain(carried)));
        let nexts = self.block(op.body())?;
        variables.iter().zip(nexts).for_each(|(&variable, next)| self.nest.assign(variable, next));
        self.nest.location = op.location();
        self.nest.close_loop(body, &[exit])?;
        self.nest.here = outside;
        Ok(variables.iter().map(|&variable| self.nest.read(variable)).collect())
    }
}
