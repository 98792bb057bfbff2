//! Reads a `poly.scop` into a model. This is also the dialect's verifier.

use crate::cache::remembered;
use crate::{
    Access, Array, Instruction, Loop, Node, Operand, Operation, Scalar, Scop, Statement, Storage, Stride, Target,
};
use anyhow::Result;
use hedra_bridge::{Op, Value};
use hedra_isl::{Dim, Expr, Map, PwAff, Set, UnionPwAff, attempt};
use indexmap::{IndexMap, IndexSet};
use std::str::FromStr;

macro_rules! require {
    ($op:expr, $condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($op.error(format_args!($($message)*)));
        }
    };
}

impl Scop {
    pub fn read(op: Op) -> Result<Self> {
        attempt(crate::BUDGET, || read_scop(op)).map_err(|failure| op.error(failure))?
    }
}

fn keyword<T: FromStr<Err = String>>(op: Op, attribute: &str) -> Result<T> {
    op.text(attribute).unwrap_or_default().parse().map_err(|message| op.error(format_args!("{attribute} {message}")))
}

fn parse<T: Clone + 'static>(op: Op, attribute: &str, what: &str, read: fn(String) -> T) -> Result<T> {
    let text = op.text(attribute).unwrap_or_default();
    remembered(text.clone(), || attempt(crate::BUDGET, || read(text)))
        .map_err(|_| op.error(format_args!("'{attribute}' is not {what} in isl's syntax")))
}

fn read_scop(op: Op) -> Result<Scop> {
    let assumed = parse(op, "assumed", "a set", Set::new)?;
    require!(op, assumed.is_params(), "'assumed' must constrain parameters only, as in [n] -> {{ : n > 0 }}");
    let (names, values) = (assumed.parameter_names(), op.operands());
    require!(op, names.len() == values.len(), "{} parameters are named but {} are given", names.len(), values.len());
    if let Some(name) = names.iter().find(|name| Expr::counter_named(name).is_some()) {
        return Err(op.error(format_args!("the name '{name}' is kept for generated loop counters")));
    }
    let parameters = names.into_iter().zip(values).collect();
    let mut scop =
        Scop { op, target: keyword(op, "target")?, parameters, assumed, arrays: IndexMap::new(), body: vec![] };
    for array in op.body().ops().into_iter().filter(|inner| inner.is("poly.array")) {
        let name = array.text("id").unwrap_or_default();
        let declared = read_array(array, &scop)?;
        require!(array, scop.arrays.insert(name.clone(), declared).is_none(), "array '{name}' is declared twice");
    }
    scop.body =
        Reader { scop: &scop, loops: Vec::new(), names: IndexSet::new(), instances: String::new() }.nodes(op)?;
    Ok(scop)
}

fn read_stride(op: Op, text: &str, scop: &Scop) -> Result<Stride> {
    let stride: Stride = text.parse().map_err(|message| op.error(message))?;
    require!(
        op,
        stride.factors.iter().all(|name| scop.parameters.contains_key(name)),
        "'{text}' names an unknown parameter"
    );
    Ok(stride)
}

fn read_array(op: Op, scop: &Scop) -> Result<Array> {
    let element = op.attr("element").and_then(|kind| Scalar::of(kind.as_type()?)).filter(|kind| kind.is_storable());
    let element =
        element.ok_or_else(|| op.error("an element must be f32, f64 or an integer of 8, 16, 32 or 64 bits"))?;
    let mut array = Array::allocated(keyword(op, "storage")?, element, Vec::new());
    array.base = op.operands().pop();
    require!(
        op,
        array.base.is_some() == (array.storage == Storage::Program),
        "the program's arrays, and only they, have a base"
    );
    let addressable = |base: Value| base.kind().to_string() == "!llvm.ptr" || base.kind().as_memref().is_some();
    require!(op, array.base.is_none_or(addressable), "a base must be a pointer or a row-major memref");
    for text in op.attr("shape").into_iter().flat_map(|shape| shape.elements()).filter_map(|entry| entry.as_text()) {
        if array.base.is_some() {
            array.strides.push(read_stride(op, &text, scop)?);
        } else {
            let size = text.parse().ok().filter(|&size| size > 0);
            require!(op, size.is_some() || text == "?", "'{text}' is not a size such as 32 or ?");
            array.sizes.push(size);
        }
    }
    (array.cell, array.record, array.dead) = (op.int("cell").unwrap_or(1), op.int("record"), op.has("dead"));
    if let Some(entries) =
        op.attr("indexed_by").map(|list| list.elements().iter().filter_map(|entry| entry.as_text()).collect::<Vec<_>>())
    {
        let is_index = |name: &String| {
            scop.arrays
                .get(name)
                .is_some_and(|index| index.base.is_some() && !index.element.is_float() && !index.has_cells())
        };
        require!(
            op,
            entries.len() == 2 && is_index(&entries[0]) && array.base.is_some(),
            "'indexed_by' takes an earlier array of the program's integers, and a stride"
        );
        array.indexed_by = Some((entries[0].clone(), read_stride(op, &entries[1], scop)?));
    }
    if let Some(list) = op.attr("reach") {
        let names = list.elements().into_iter().filter_map(|entry| entry.as_text());
        array.reach = names.filter(|name| scop.parameters.contains_key(name)).collect::<Vec<_>>().try_into().ok();
        require!(
            op,
            array.reach.is_some() && array.base.is_some() && array.indexed_by.is_none(),
            "'reach' takes two parameters, for one of the program's arrays that has no 'indexed_by'"
        );
    }
    array.unmeasured = op.has("unmeasured");
    array.table_rank = op.int("table_rank").unwrap_or(0) as usize;
    require!(op, array.table_rank <= array.strides.len(), "'table_rank' must not exceed the number of strides");
    require!(
        op,
        (1..=1 << 32).contains(&array.cell) && (array.cell == 1 || array.rank() > 0 || array.base.is_some()),
        "a cell has 1 to 2^32 elements, and a scalar of the nest's own has none"
    );
    Ok(array)
}

/// The instructions of a statement so far.
#[derive(Default)]
struct Code {
    body: Vec<Instruction>,
    results: IndexMap<Value, Operand>,
}

impl Code {
    fn operand(&self, value: Value) -> Operand {
        self.results.get(&value).copied().unwrap_or(Operand::Outer(value))
    }

    fn push(&mut self, step: Instruction, result: Option<Value>) {
        self.results.extend(result.map(|value| (value, Operand::Local(self.body.len()))));
        self.body.push(step);
    }
}

struct Reader<'a> {
    scop: &'a Scop,
    /// The enclosing loops, with their value for each statement.
    loops: Vec<(Op, IndexMap<String, PwAff>)>,
    names: IndexSet<String>,
    /// The texts of the assumed set and of the current statement's domain.
    instances: String,
}

impl Reader<'_> {
    fn nodes(&mut self, parent: Op) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for op in parent.body().ops() {
            match op.name().as_str() {
                "poly.array" => {}
                "poly.loop" => nodes.push(Node::Loop(self.nested_loop(op)?)),
                "poly.stmt" => nodes.push(Node::Statement(self.statement(op)?)),
                name => return Err(op.error(format_args!("'{name}' must be inside a poly.stmt"))),
            }
        }
        Ok(nodes)
    }

    fn nested_loop(&mut self, op: Op) -> Result<Loop> {
        let parts = parse(op, "value", "a quasi-affine function", UnionPwAff::new)?.parts();
        self.loops.push((op, parts.into_iter().map(|part| (part.domain().name().unwrap_or_default(), part)).collect()));
        let body = self.nodes(op)?;
        self.loops.pop();
        require!(op, !body.is_empty(), "a loop must hold a statement");
        let (tile, extent) = (op.int("tile"), op.int("extent"));
        require!(
            op,
            tile.into_iter().chain(extent).all(|size| (1..=1 << 24).contains(&size)),
            "a size must be from 1 to 2^24"
        );
        let [holds, barrier, combines] = ["holds", "barrier", "combines"].map(|flag| op.has(flag));
        let read = Loop { role: keyword(op, "role")?, holds, barrier, combines, tile, extent, body };
        require!(
            op,
            !combines || crate::reduction::can_combine(&read),
            "'combines' is for an innermost thread loop of whole warps, around one update whose order does not matter"
        );
        Ok(read)
    }

    /// Checks that `defined`, the domain of an attribute of `op`, is in the space of the statement's instances.
    fn check_space(&self, op: Op, defined: &Set, instances: &Set) -> Result<()> {
        let (name, rank) = (instances.name().unwrap_or_default(), instances.rank());
        require!(
            op,
            defined.name() == instances.name() && defined.rank() == rank,
            "expected a function of {name}, which has {rank} dimensions"
        );
        match defined.parameter_names().iter().find(|name| !self.scop.parameters.contains_key(*name)) {
            Some(name) => Err(op.error(format_args!("'{name}' is not a parameter of the nest"))),
            None => Ok(()),
        }
    }

    fn check_total(&self, op: Op, defined: &Set, instances: &Set) -> Result<()> {
        self.check_space(op, defined, instances)?;
        let total = instances.intersect_params(&self.scop.assumed).is_subset(defined);
        require!(op, total, "not defined for every instance of {}", instances.name().unwrap_or_default());
        Ok(())
    }

    /// Runs a `check` of an attribute on the current statement's instances, unless it has passed before.
    fn once(&self, op: Op, attribute: &str, total: bool, check: impl FnOnce() -> Result<()>) -> Result<()> {
        remembered(format!("{}\0{attribute} {total} {}", self.instances, op.text(attribute).unwrap_or_default()), check)
    }

    fn statement(&mut self, op: Op) -> Result<Statement> {
        let domain = parse(op, "domain", "a set", Set::new)?;
        let name =
            domain.name().ok_or_else(|| op.error("a domain must name its statement, as in { S[i] : 0 <= i < 9 }"))?;
        require!(op, self.names.insert(name.clone()), "two statements are named {name}");
        self.instances = [self.scop.op.text("assumed"), op.text("domain")].map(Option::unwrap_or_default).join("\0");
        self.once(op, "domain", true, || {
            require!(op, domain.is_bounded(), "{name} has infinitely many instances");
            self.check_space(op, &domain, &domain)
        })?;
        let mut time = Vec::new();
        for (outer, values) in &self.loops {
            let value =
                values.get(&name).ok_or_else(|| outer.error(format_args!("the loop has no value for {name}")))?;
            self.once(*outer, "value", true, || self.check_total(*outer, &value.domain(), &domain))?;
            time.push(value.clone());
        }
        let order = op.has("order").then(|| self.function(op, "order", &domain, true)).transpose()?;
        let mut code = Code::default();
        op.body().ops().into_iter().try_for_each(|step| self.step(step, &domain, &mut code))?;
        Ok(Statement { domain, order, time, body: code.body, location: op.location() })
    }

    fn step(&self, op: Op, instances: &Set, code: &mut Code) -> Result<()> {
        if !op.is("poly.repeat") {
            let step = self.instruction(op, instances, code)?;
            let repeated = step.access().is_some() && op.parent().is_some_and(|outer| outer.is("poly.repeat"));
            require!(op, !repeated || step.condition().is_some(), "an access in a poly.repeat needs a condition");
            code.push(step, op.results().pop());
            return Ok(());
        }
        let (operands, arguments, mut steps) = (op.operands(), op.body().arguments(), op.body().ops());
        let ends = steps.pop().filter(|last| last.is("poly.again")).map(Op::operands).unwrap_or_default();
        let kinds = |values: &[Value]| values.iter().map(|value| Scalar::of(value.kind())).collect::<Option<Vec<_>>>();
        let head = kinds(&operands).filter(|head| {
            kinds(&arguments).as_ref() == Some(head)
                && kinds(&ends).is_some_and(|ends| Some(ends) == kinds(&[operands.clone(), op.results()].concat()))
        });
        let head = head.ok_or_else(|| {
            op.error("a loop's arguments must match its operands, and its poly.again those and then its results")
        })?;
        for (at, kind) in head.into_iter().enumerate() {
            let operation = if at == 0 { Operation::Repeat } else { Operation::Carried };
            code.push(Instruction { operation, operands: vec![code.operand(operands[at])], kind }, Some(arguments[at]));
        }
        steps.into_iter().try_for_each(|step| self.step(step, instances, code))?;
        let mut ends: Vec<_> = ends.into_iter().map(|value| code.operand(value)).collect();
        code.results.extend(op.results().into_iter().zip(ends.split_off(operands.len())));
        code.push(Instruction { operation: Operation::Again, operands: ends, kind: Scalar::BOOL }, None);
        Ok(())
    }

    fn function(&self, op: Op, attribute: &str, instances: &Set, total: bool) -> Result<Map> {
        let map = parse(op, attribute, "a map", Map::new)?;
        self.once(op, attribute, total, || {
            (if total { Self::check_total } else { Self::check_space })(self, op, &map.domain(), instances)?;
            require!(op, map.is_single_valued(), "'{attribute}' must give each instance one value");
            Ok(())
        })?;
        Ok(map)
    }

    fn access(&self, op: Op, instances: &Set, kind: Scalar, conditional: bool) -> Result<Access> {
        let element = self.function(op, "element", instances, !conditional)?;
        let name = element.name(Dim::Out).unwrap_or_default();
        let array =
            self.scop.arrays.get(&name).ok_or_else(|| op.error(format_args!("array '{name}' is not declared")))?;
        require!(op, array.rank() == element.dim(Dim::Out), "array '{name}' has {} dimensions", array.rank());
        require!(op, array.element == kind, "array '{name}' holds {}, not {kind}", array.element);
        require!(
            op,
            array.has_cells() == (op.is("poly.gather") || op.is("poly.scatter")),
            "gather and scatter are for the arrays that have cells"
        );
        let was = op.has("was").then(|| self.function(op, "was", instances, !conditional)).transpose()?;
        let atomic = op.text("atomic").and_then(|name| crate::reduction::atomic(&name, kind));
        require!(
            op,
            !op.has("atomic") || atomic.is_some() && op.is("poly.scatter") && self.scop.target == Target::Gpu,
            "'atomic' is for a GPU's scatter, and names a sum, bitwise op, minimum or maximum of i32 or i64"
        );
        Ok(Access { element, was, held: op.has("held"), atomic })
    }

    fn instruction(&self, op: Op, instances: &Set, code: &Code) -> Result<Instruction> {
        let (name, values) = (op.name(), op.operands());
        let kinds: Option<Vec<_>> = op.results().iter().chain(&values).map(|value| Scalar::of(value.kind())).collect();
        let kind = kinds.and_then(|kinds| kinds.first().copied()).filter(|_| op.results().len() <= 1);
        let kind = kind.ok_or_else(|| op.error("a statement computes single values of type f32, f64 or i1 to i64"))?;
        let operation = match name.as_str() {
            "poly.value" => {
                let function = parse(op, "function", "a quasi-affine function", PwAff::new)?;
                self.check_total(op, &function.domain(), instances)?;
                Operation::Value(function)
            }
            "poly.load" | "poly.gather" => Operation::Load(self.access(op, instances, kind, !values.is_empty())?),
            "poly.store" | "poly.scatter" => Operation::Store(self.access(op, instances, kind, values.len() > 1)?),
            "poly.branch" => Operation::Branch(self.function(op, "execution", instances, true)?),
            "poly.call" | "poly.masked_call" => {
                let arguments = &values[usize::from(name == "poly.masked_call")..];
                let has_result_type = |argument: &Value| Scalar::of(argument.kind()) == Some(kind);
                require!(
                    op,
                    kind.is_float() && !arguments.is_empty() && arguments.iter().all(has_result_type),
                    "a call's arguments must have the floating-point type of its result"
                );
                Operation::Call { callee: op.text("callee").unwrap_or_default(), sets_errno: op.has("sets_errno") }
            }
            "poly.domain_error" => Operation::DomainError,
            "arith.constant" => {
                Operation::Constant(op.attr("value").ok_or_else(|| op.error("a constant needs a value"))?)
            }
            _ if name.starts_with("arith.") || name.starts_with("math.") => {
                Operation::Pure { predicate: crate::predicate_of(op), name }
            }
            _ => return Err(op.error(format_args!("a statement holds arith, math and poly ops only, not '{name}'"))),
        };
        Ok(Instruction { operation, operands: values.into_iter().map(|value| code.operand(value)).collect(), kind })
    }
}
