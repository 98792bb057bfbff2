//! Arrays that kernels find as the program has laid them out: in managed memory, or in a mirror.
//!
//!   for a[i + 100], 0 <= i < n:  device = hedra_gpu_share(&a[100], 4 * n);  kernels use (device - 400)[i + 100]
//!
//! The runtime is asked about the bytes that the footprint lies between, and fails the run, before any launch, if
//! the GPU cannot reach them. Kernels make the accesses that the program would, so no mask is needed.
//!
//! `hedra_gpu_mirror` stands in for that where data decides which elements are accessed, and so which must exist.

use hedra_bridge::{Builder, Value};
use hedra_loops::{Guarded, Placement, call};
use hedra_poly::{Arith, Predicate, Scalar, Scop, memory};
use indexmap::IndexMap;

#[derive(Clone, Copy)]
pub enum Lent {
    Shared,
    Mirrored { comes_back: bool },
}

struct Span {
    lent: Lent,
    placement: Placement,
    /// From the array's origin.
    offset: Value,
    bytes: Value,
    steps: Vec<Value>,
    element: Scalar,
}

pub struct InPlace(IndexMap<String, Span>);

impl InPlace {
    /// The guard tests that none of this overflows.
    pub fn of<'a>(b: Builder, scop: &Scop, guarded: &Guarded, names: impl Iterator<Item = (&'a String, Lent)>) -> Self {
        let span = |(name, lent): (&String, Lent)| {
            let (array, mut touched) = (&scop.arrays[name], guarded.footprints[name].touched);
            let (mut offset, mut end, mut steps) = (b.int(0), b.int(array.element.bytes() * array.cell), Vec::new());
            for (range, step) in guarded.dimensions(b, name, array) {
                let step = step.value(b);
                let [first, last] = range.map(|subscript| b.mul(subscript, step));
                (offset, end) = (b.add(offset, b.min(first, last)), b.add(end, b.max(first, last)));
                touched = b.and(touched, b.compare(Predicate::Le, range[0], range[1]));
                steps.push(step);
            }
            let (placement, bytes) = (guarded.arrays[name].clone(), b.select(touched, b.sub(end, offset), b.int(0)));
            (name.clone(), Span { lent, placement, offset, bytes, steps, element: array.element })
        };
        Self(names.map(span).collect())
    }

    /// The bytes of each crossing of the bus, and whether they pass through a host buffer. Pages move much as copies do.
    pub fn sizes(&self) -> impl Iterator<Item = (Value, bool)> {
        self.0.values().flat_map(|span| match span.lent {
            Lent::Shared => vec![(span.bytes, false)],
            Lent::Mirrored { comes_back } => vec![(span.bytes, true); 1 + usize::from(comes_back)],
        })
    }

    /// For each array, whether every element lies at a multiple of its size, as a GPU demands and a packed struct need not.
    pub fn alignments(&self, b: Builder) -> impl Iterator<Item = Value> {
        self.0.values().map(move |Span { placement, steps, element, .. }| {
            let origin = b.cast("llvm.ptrtoint", placement.origin, "i64");
            let bits = steps.iter().fold(origin, |bits, &step| b.or(bits, step));
            b.compare(Predicate::Eq, b.and(bits, b.int(element.bytes() - 1)), b.int(0))
        })
    }

    /// Where kernels find the arrays.
    pub fn share(&self, b: Builder) -> IndexMap<String, Placement> {
        let share = |(name, Span { lent, placement, offset, bytes, .. }): (&String, &Span)| {
            let start = memory::advance(b, placement.origin, *offset, Scalar::Int(8));
            let (callee, more) = match *lent {
                Lent::Shared => ("hedra_gpu_share", None),
                Lent::Mirrored { comes_back } => ("hedra_gpu_mirror", Some(b.int(comes_back.into()))),
            };
            let start = call(b, callee, &[&[start, *bytes], more.as_slice()].concat(), Some(start.kind())).result();
            let origin = memory::advance(b, start, b.sub(b.int(0), *offset), Scalar::Int(8));
            (name.clone(), Placement { origin, ..placement.clone() })
        };
        self.0.iter().map(share).collect()
    }
}
