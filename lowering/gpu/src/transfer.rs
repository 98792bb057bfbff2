//! Device buffers, and the copies to and from them.
//!
//! An array's buffer is the box around what is accessed, packed row by row. Exactly the elements that the nest needs
//! are copied, one run of a row at a time. Where they are not side by side, or a mask picks them, a host buffer with
//! the device's layout stands between: loops gather the elements into that, and scatter them out of it.

use crate::managed::InPlace;
use crate::region::{Region, Scope, at_each, nest};
use crate::traffic::{FLAG, Traffic};
use crate::{CHANGES_ONLY, Side, buffer, start};
use hedra_bridge::{Builder, Value};
use hedra_isl::{Ast, Dim, Map, Set};
use hedra_loops::{Backend, Emitter, Guarded, Placement, Sequential, call};
use hedra_poly::{Access, Arith, Array, Instruction, Loop, Operand, Operation, Scalar, Scop, Storage, memory};
use hedra_stage::copy;
use indexmap::IndexMap;

/// The names by which copies know an array's buffer and its mask, and the name of errno's buffer.
const COPY: &str = "__copy";
const MASK: &str = "__mask";
const ERRNO: &str = "__errno";
const INT: Scalar = Scalar::Int(32);

struct Layout {
    bytes: Value,
    place: Box<dyn Fn(Builder, Value) -> Placement>,
    goes_in: bool,
    comes_back: bool,
    /// A mask or errno, which starts as zeros.
    cleared: bool,
    /// Whether it is copied through a host buffer.
    staged: bool,
}

pub struct Transfers<'a> {
    scop: &'a Scop,
    traffic: &'a IndexMap<String, Traffic>,
    guarded: &'a Guarded,
    layouts: IndexMap<String, Layout>,
    pub in_place: InPlace,
}

/// The transfers once their memory has been asked for.
pub struct Buffers<'a> {
    transfers: &'a Transfers<'a>,
    device: IndexMap<&'a str, Value>,
    host: IndexMap<&'a str, Value>,
    shared: IndexMap<String, Placement>,
}

impl<'a> Transfers<'a> {
    pub fn lay_out(b: Builder, scop: &'a Scop, traffic: &'a IndexMap<String, Traffic>, guarded: &'a Guarded) -> Self {
        let errno = Array::allocated(Storage::Nest, INT, Vec::new());
        let sets_errno = scop.statements().iter().flat_map(|statement| &statement.body).any(Instruction::sets_errno);
        let arrays =
            scop.arrays.iter().map(|(name, array)| (name.as_str(), array)).chain(sets_errno.then_some((ERRNO, &errno)));
        let mut layouts = IndexMap::new();
        for (name, array) in arrays.filter(|(name, array)| {
            array.storage == Storage::Nest || traffic.get(*name).is_some_and(|plan| plan.in_place.is_none())
        }) {
            let (bytes, place) = Placement::on_device(b, array, guarded.footprints.get(name));
            let cleared = name == ERRNO || traffic.values().flat_map(|plan| &plan.masked).any(|(mask, _)| mask == name);
            let goes_in = traffic.get(name).is_some_and(|plan| !plan.live_in.is_empty());
            let comes_back =
                cleared || traffic.get(name).is_some_and(|plan| !plan.written.is_empty() || plan.masked.is_some());
            let in_runs = |plan: &Traffic| plan.is_in_runs(array);
            let (bytes, staged) = (bytes.value(b), (goes_in || comes_back) && !traffic.get(name).is_some_and(in_runs));
            layouts.insert(name.into(), Layout { bytes, place: Box::new(place), goes_in, comes_back, cleared, staged });
        }
        let in_place = traffic.iter().filter_map(|(name, plan)| Some((name, plan.in_place?)));
        Self { scop, traffic, guarded, layouts, in_place: InPlace::of(b, scop, guarded, in_place) }
    }

    /// The bytes that cross the bus directly, and those that pass through a host buffer.
    pub fn bytes(&self, b: Builder) -> [Value; 2] {
        let crossings = self.layouts.values().flat_map(|layout| {
            [layout.goes_in, layout.comes_back].map(|crosses| crosses.then_some((layout.bytes, layout.staged)))
        });
        crossings.flatten().chain(self.in_place.sizes()).fold([b.int(0); 2], |mut sums, (bytes, staged)| {
            sums[usize::from(staged)] = b.add(sums[usize::from(staged)], bytes);
            sums
        })
    }

    /// A host buffer that is never touched costs only address space.
    pub fn allocate(&'a self, b: Builder) -> Buffers<'a> {
        let (mut device, mut host) = (IndexMap::new(), IndexMap::new());
        for (name, layout) in &self.layouts {
            let alloc = b.op("gpu.alloc", &[b.cast("arith.index_cast", layout.bytes, "index")]).segments(&[0, 1, 0]);
            device.insert(name.as_str(), alloc.typed(Side::Device.buffer_type()));
            if layout.staged {
                host.insert(
                    name.as_str(),
                    call(b, "hedra_gpu_staging", &[layout.bytes], Some(b.kind("!llvm.ptr"))).result(),
                );
            }
        }
        Buffers { transfers: self, device, host, shared: self.in_place.share(b) }
    }
}

/// Turns the innermost loop around a statement that copies one element into one copy across the bus.
struct Runs {
    /// Where the statement's load is.
    from: Side,
    changes_only: bool,
}

impl Backend for Runs {
    fn intercept(&self, emitter: &Emitter, b: Builder, ast: &Ast) -> bool {
        let (at, count, statement, outputs) = match ast {
            Ast::Instance { statement, outputs } => (emitter.clone(), b.int(1), statement, outputs),
            Ast::For { depth, step: 1, body, .. }
                if let Ast::Instance { statement, outputs } = &**body
                    && outputs[0].len() == depth + 1 =>
            {
                let [first, end, _] = emitter.range(b, ast);
                (emitter.counting(ast, first), b.max(b.sub(end, first), b.int(0)), statement, outputs)
            }
            _ => return false,
        };
        let steps = &emitter.code.statements[statement].body;
        let bytes = b.mul(count, b.int(steps[0].kind.bytes()));
        let other = if self.from == Side::Host { Side::Device } else { Side::Host };
        let ends = [(1, other), (0, self.from)].map(|(step, side)| {
            let placement = &at.arrays[&steps[step].access().expect("a copy is a load and a store").array()];
            let subscripts = outputs[step].iter().map(|subscript| at.bindings.value(b, subscript));
            buffer(b, placement.address(b, subscripts), bytes, side)
        });
        b.op("gpu.memcpy", &ends).flag(CHANGES_ONLY, self.changes_only).build();
        true
    }
}

impl Buffers<'_> {
    pub fn on_device(&self, b: Builder) -> IndexMap<String, Placement> {
        let place = |name: &String| (name.clone(), self.copy_on(b, name, Side::Device));
        self.transfers.layouts.keys().map(place).chain(self.shared.clone()).collect()
    }

    /// Where kernels put the code of a libm error.
    pub fn errno(&self, b: Builder) -> Option<Value> {
        self.device.get(ERRNO).map(|&buffer| start(b, buffer))
    }

    fn copy_on(&self, b: Builder, name: &str, side: Side) -> Placement {
        let first = if side == Side::Host { self.host[name] } else { start(b, self.device[name]) };
        (self.transfers.layouts[name].place)(b, first)
    }

    pub fn copy_in(&self, b: Builder) {
        for (name, layout) in &self.transfers.layouts {
            let device = self.device[name.as_str()];
            if layout.cleared {
                b.op("gpu.memset", &[device, b.zero(b.kind(FLAG))]).build();
            } else if layout.goes_in {
                let kind = self.transfers.scop.arrays[name].element;
                let elements = &self.transfers.traffic[name].live_in;
                self.scan(b, name, elements, Side::Host, |element| copy(element(name), element(COPY), kind));
                if layout.staged {
                    b.op("gpu.memcpy", &[device, buffer(b, self.host[name.as_str()], layout.bytes, Side::Host)])
                        .build();
                }
            }
        }
    }

    /// The runtime makes these copies at the commit point.
    pub fn download(&self, b: Builder) {
        for (name, layout) in self.transfers.layouts.iter().filter(|(_, layout)| layout.comes_back) {
            if layout.staged {
                let host = buffer(b, self.host[name.as_str()], layout.bytes, Side::Host);
                b.op("gpu.memcpy", &[host, self.device[name.as_str()]]).build();
            } else {
                self.copy_written(b, name);
            }
        }
    }

    fn copy_written(&self, b: Builder, name: &str) {
        let (kind, elements) = (self.transfers.scop.arrays[name].element, &self.transfers.traffic[name].written);
        self.scan(b, name, elements, Side::Device, |element| copy(element(COPY), element(name), kind));
    }

    /// Hands the results in host buffers to the program, and the code of a libm error to the slot `errno`.
    pub fn commit(&self, b: Builder, errno: Value) {
        for (name, plan) in self.transfers.traffic.iter().filter(|(name, _)| self.host.contains_key(name.as_str())) {
            let kind = self.transfers.scop.arrays[name].element;
            self.copy_written(b, name);
            let Some((_, elements)) = &plan.masked else { continue };
            self.scan(b, name, elements, Side::Device, |element| {
                let mut body = copy(element(COPY), element(name), kind);
                body[1].operands.push(Operand::Local(2));
                let flag = Instruction::new(Operation::Load(Access::new(element(MASK))), &[], FLAG);
                let is_set = Instruction::new(Operation::pure("arith.trunci"), &[1], Scalar::BOOL);
                body.splice(1..1, [flag, is_set]);
                body
            });
        }
        if let Some(&code) = self.host.get(ERRNO) {
            memory::store(b, memory::load(b, code, b.kind(INT), INT), errno, INT);
        }
    }

    pub fn free(&self, b: Builder) {
        for &buffer in self.device.values() {
            b.op("gpu.dealloc", &[buffer]).build();
        }
    }

    /// Runs a statement on the host for each of an array's `elements`. `body` is given a way to name that element
    /// in the array itself, in [`COPY`] and in [`MASK`].
    fn scan(
        &self,
        b: Builder,
        name: &str,
        elements: &Set,
        from: Side,
        body: impl FnOnce(&dyn Fn(&str) -> Map) -> Vec<Instruction>,
    ) {
        if elements.is_empty() {
            return;
        }
        let Transfers { scop, traffic, guarded, .. } = self.transfers;
        let staged = self.transfers.layouts[name].staged;
        let other = self.copy_on(b, name, if staged { Side::Host } else { Side::Device });
        let mut arrays = IndexMap::from([(name.into(), guarded.arrays[name].clone()), (COPY.into(), other)]);
        arrays.extend(traffic[name].masked.iter().map(|(mask, _)| (MASK.into(), self.copy_on(b, mask, Side::Host))));
        let runs = Runs { from, changes_only: from == Side::Device && traffic[name].changes_only };
        let statement =
            at_each(elements.clone(), body(&|array| elements.universe().identity().named(Dim::Out, array)), b.location);
        let loops = nest(&vec![&Loop::sequential(vec![]); elements.rank()], statement);
        Region::new(vec![loops], &scop.assumed).emit(
            b,
            &Scope { bindings: guarded.bindings.clone(), arrays, errno: None },
            if staged { &Sequential } else { &runs },
        );
    }
}
