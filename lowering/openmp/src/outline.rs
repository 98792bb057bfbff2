//! Moves code into a function of its own, so that it can be called with and without threads.

use hedra_bridge::{Builder, Op, Type, Value};
use hedra_loops::call;
use indexmap::IndexSet;

pub struct Outlined {
    function: Op,
    name: String,
    captured: Vec<Value>,
}

impl Outlined {
    /// `fill` builds the body from its parameters, and from any values that are visible at `b`. Each pointer among
    /// those must be that of one array, which the guard has shown to be apart from the others.
    pub fn new(b: Builder, parameters: &[Type], fill: impl FnOnce(Builder, &[Value])) -> Self {
        let holder = b.op("scf.execute_region", &[]).region(parameters).build();
        fill(b.inside(holder.body()), &holder.body().arguments());
        let inner: IndexSet<_> = holder.walk().into_iter().collect();
        let is_outer = |value: &Value| !value.scope().is_some_and(|scope| inner.contains(&scope));
        let used: IndexSet<_> = inner.iter().flat_map(|op| op.operands()).filter(is_outer).collect();
        let constant = |value: &Value| value.defining_op().filter(|op| op.is("arith.constant"));
        let (constants, captured): (Vec<_>, Vec<_>) = used.into_iter().partition(|value| constant(value).is_some());

        let kinds = [parameters, &captured.iter().map(|value| value.kind()).collect::<Vec<_>>()].concat();
        // A function's parts follow it, in the order of their numbers.
        let whole = holder.ancestors().find(|outer| outer.has("sym_name")).expect("a nest is in a function");
        let stem = format!("{}.part.", whole.text("sym_name").unwrap_or_default());
        let is_part = |op: &Op| op.text("sym_name").is_some_and(|name| name.starts_with(&stem));
        let parts: Vec<_> = std::iter::successors(whole.next(), |op| op.next()).take_while(is_part).collect();
        let (top, name) =
            (Builder::after(*parts.last().unwrap_or(&whole)).at(b.location), format!("{stem}{}", parts.len()));
        let signature = kinds.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        let function = top
            .op("llvm.func", &[])
            .string("sym_name", &name)
            .parsed("function_type", format_args!("!llvm.func<void ({signature})>"));
        let apart = kinds.iter().map(|kind| if kind.to_string() == "!llvm.ptr" { "{llvm.noalias}" } else { "{}" });
        let function = function.parsed("arg_attrs", format_args!("[{}]", apart.collect::<Vec<_>>().join(", ")));
        let function = function.parsed("linkage", "#llvm.linkage<internal>").region(&kinds).build();
        for key in ["target_cpu", "target_features", "tune_cpu"] {
            holder
                .ancestors()
                .find_map(|outer| outer.attr(key))
                .into_iter()
                .for_each(|value| function.set_attr(key, value));
        }
        let body = b.inside(function.body());
        let copies: Vec<_> = constants.iter().filter_map(constant).map(|op| body.copy(op).result()).collect();
        let old = holder.body().arguments().into_iter().chain(captured.clone()).chain(constants);
        let renamed: indexmap::IndexMap<_, _> =
            old.zip(function.body().arguments().into_iter().chain(copies)).collect();
        for op in &inner {
            op.operands()
                .iter()
                .enumerate()
                .for_each(|(at, operand)| renamed.get(operand).into_iter().for_each(|&new| op.set_operand(at, new)));
        }
        holder.body().ops().into_iter().for_each(|op| body.adopt(op));
        body.op("llvm.return", &[]).build();
        holder.erase();
        Self { function, name, captured }
    }

    /// Keeps LLVM from compiling the code once for each call.
    pub fn never_inline(&self) {
        self.function.set_attr("no_inline", Builder::before(self.function).attr("unit"));
    }

    pub fn call(&self, b: Builder, arguments: &[Value]) -> Op {
        call(b, &self.name, &[arguments, &self.captured].concat(), None)
    }
}
