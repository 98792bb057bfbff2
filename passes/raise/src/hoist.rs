//! Builds, before the nest, the values that stay fixed in it.

use crate::nest::{Kind, Nest, NodeId, Target};
use hedra_bridge::{Builder, Value};
use hedra_isl::{Expr, Set};
use hedra_poly::{Arith, Bindings, Predicate, Scalar, memory};
use indexmap::IndexMap;

/// No machine protects memory in smaller pieces.
const PAGE: i64 = 4096;

pub struct Hoister<'a> {
    pub nest: &'a Nest,
    b: Builder,
    values: IndexMap<NodeId, Value>,
    parameters: IndexMap<String, Value>,
    safe_loads: IndexMap<NodeId, Set>,
    /// Whether each load so far that relies on a neighbour was in the same page as that.
    pub in_pages: Option<Value>,
}

impl<'a> Hoister<'a> {
    pub fn new(nest: &'a Nest, safe_loads: IndexMap<NodeId, Set>) -> Self {
        Self { nest, b: nest.b, values: IndexMap::new(), parameters: IndexMap::new(), safe_loads, in_pages: None }
    }

    pub fn parameters(&mut self) -> IndexMap<String, Value> {
        self.nest.facts.parameters.keys().map(|name| (name.clone(), self.parameter(name))).collect()
    }

    fn parameter(&mut self, name: &str) -> Value {
        if !self.parameters.contains_key(name) {
            let node = self.nest.facts.parameters[name];
            let mut value = self.value(node);
            // The original may never branch on it, so it may be poison.
            if self.b.parent().is("llvm.func") {
                value = self.b.apply("llvm.freeze", &[value]);
            }
            if self.nest.nodes[node].scalar != Scalar::I64 {
                value = self.b.cast("arith.extsi", value, "i64");
            }
            self.parameters.insert(name.into(), value);
        }
        self.parameters[name]
    }

    fn bindings(&mut self, used: &Set) -> Bindings {
        Bindings::new(used.parameter_names().into_iter().map(|name| (name.clone(), self.parameter(&name))).collect())
    }

    /// A node that is an address, as a pointer or a memref.
    pub fn pointer(&mut self, node: NodeId) -> Value {
        let found = &self.nest.nodes[node];
        match &found.kind {
            Kind::Outer(value) if crate::nest::scalar_of(*value).is_some_and(|(_, is_pointer)| is_pointer) => *value,
            Kind::Pure { name, .. } if name == "arith.addi" && self.nest.nodes[found.operands[0]].is_pointer => {
                let (base, bytes) = (self.pointer(found.operands[0]), self.value(found.operands[1]));
                memory::advance(self.b, memory::address_of(self.b, base), bytes, Scalar::Int(8))
            }
            _ => {
                let address = self.value(node);
                self.b.cast("llvm.inttoptr", address, "!llvm.ptr")
            }
        }
    }

    pub fn pointer_plus(&mut self, node: NodeId, bytes: i64) -> Value {
        let base = self.pointer(node);
        if bytes == 0 {
            base
        } else {
            memory::advance(self.b, memory::address_of(self.b, base), self.b.int(bytes), Scalar::Int(8))
        }
    }

    pub fn address_of(&mut self, load: NodeId) -> Value {
        let Kind::Load(Target::Memory { node, .. }) = self.nest.nodes[load].kind else {
            unreachable!("only loads are fixed")
        };
        memory::address_of(self.b, self.pointer(node))
    }

    pub fn value(&mut self, node: NodeId) -> Value {
        if !self.values.contains_key(&node) {
            let value = self.compute(node);
            self.values.insert(node, value);
        }
        self.values[&node]
    }

    fn compute(&mut self, node: NodeId) -> Value {
        let (found, b) = (&self.nest.nodes[node], self.b);
        let operands: Vec<_> = found.operands.iter().map(|&operand| self.value(operand)).collect();
        match &found.kind {
            Kind::Outer(value) if crate::nest::scalar_of(*value).is_some_and(|(_, is_pointer)| is_pointer) => {
                b.cast("llvm.ptrtoint", memory::address_of(b, *value), "i64")
            }
            Kind::Outer(value) if value.kind().to_string() == "index" => b.cast("arith.index_cast", *value, "i64"),
            Kind::Outer(value) => *value,
            Kind::Size(memref, dimension) => {
                let size = b.op("memref.dim", &[*memref, b.literal(dimension, b.kind("index"))]).typed("index");
                b.cast("arith.index_cast", size, "i64")
            }
            Kind::Temporary => b.int(crate::temporaries::address(node)),
            Kind::Int(value) => b.literal(value, b.kind(found.scalar)),
            Kind::Float(value) => b.op("arith.constant", &[]).attr("value", *value).typed(found.scalar),
            Kind::Value(function) => {
                let function = function.on_params().drop_unused_params();
                self.bindings(&function.domain()).value(b, &Expr::of_function(&function, &function.domain().universe()))
            }
            Kind::Pure { name, predicate, .. } => {
                hedra_poly::pure_op(b, name, *predicate, &operands).typed(found.scalar)
            }
            Kind::Product => b.saturating_product(operands),
            Kind::Load(Target::Memory { address, .. }) => {
                match self.nest.facts.fixed_loads[&(address.clone(), found.scalar)].0 {
                    first if first != node => self.value(first),
                    _ => self.load(node),
                }
            }
            _ => unreachable!("an effect is never fixed"),
        }
    }

    fn load(&mut self, node: NodeId) -> Value {
        let (b, safe, address) = (self.b, self.safe_loads[&node].clone(), self.address_of(node));
        let earlier = self.nest.facts.parameters.iter().take_while(|&(_, &parameter)| parameter < node);
        let bindings = Bindings::new(earlier.map(|(name, _)| (name.clone(), self.parameter(name))).collect());
        let safe = safe.drop_unused_params();
        let allowed = b.and(bindings.within_limit(b), bindings.test(b, &Expr::of_set(&safe, &safe.universe())));
        if let Some(&neighbour) = self.nest.facts.neighbours.get(&node) {
            let [known, start] = [self.address_of(neighbour), address]
                .map(|pointer| b.apply("llvm.freeze", &[b.cast("llvm.ptrtoint", pointer, "i64")]));
            let ends = [start, b.add(start, b.int(self.nest.nodes[node].scalar.bytes() - 1))];
            let near = ends.map(|end| b.compare(Predicate::Below, b.apply("arith.xori", &[known, end]), b.int(PAGE)));
            self.in_pages = Some(b.all(near.into_iter().chain(self.in_pages)));
        }
        let allowed = b.all([allowed].into_iter().chain(self.in_pages));
        let (scalar, kind) = (self.nest.nodes[node].scalar, b.kind(self.nest.nodes[node].scalar));
        let read = |b: Builder, taken| vec![if taken { memory::load(b, address, kind, scalar) } else { b.zero(kind) }];
        b.choose(allowed, &[kind], read).result()
    }
}
