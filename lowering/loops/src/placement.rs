//! Where an array's elements are.

use crate::Footprint;
use hedra_bridge::{Builder, Value};
use hedra_poly::{Arith, Array, Bindings, Scalar, Stride, memory};

pub const CACHE_LINE: i64 = 64;

/// What a GPU reads from memory at least.
const SECTOR: i64 = 32;

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    None,
    ForCaches,
    ToSectors,
}

/// The bytes from one index to the next.
#[derive(Clone, Copy)]
pub enum Step {
    Constant(i64),
    Variable(Value),
}

impl Step {
    pub fn constant(self) -> Option<i64> {
        if let Self::Constant(bytes) = self { Some(bytes) } else { None }
    }

    pub fn value(self, b: Builder) -> Value {
        match self {
            Self::Constant(bytes) => b.int(bytes),
            Self::Variable(bytes) => bytes,
        }
    }

    /// A stride that is too large saturates, which the guard catches if it is ever multiplied by more than 0.
    pub fn of(b: Builder, stride: &Stride, bindings: &Bindings) -> Self {
        let factors = stride.factors.iter().map(|name| bindings.parameters[name]).chain([b.int(stride.bytes)]);
        if stride.factors.is_empty() {
            Self::Constant(stride.bytes)
        } else {
            Self::Variable(b.saturating_product(factors))
        }
    }
}

#[derive(Clone)]
pub struct Placement {
    /// The address of the element whose subscripts are all 0, which need not exist.
    pub origin: Value,
    pub steps: Vec<Step>,
    /// For each leading dimension that indexes a table of pointers, the entries that may be read.
    pub table: Vec<[Value; 2]>,
    /// Whether column 0 of each row would start a [`SECTOR`].
    pub in_sectors: bool,
}

impl Placement {
    /// Whether neighbours in the last dimension are neighbours in memory.
    pub fn has_dense_rows(&self, element: Scalar) -> bool {
        self.table.len() < self.steps.len()
            && self.steps.last().and_then(|step| step.constant()) == Some(element.bytes())
    }

    /// The same places in a kernel, spelled so that LLVM sees how they are aligned, and joins neighbouring accesses.
    /// They are worked out no earlier than `zero` is.
    pub fn with_known_alignment(&self, b: Builder, zero: Value) -> Self {
        if !self.in_sectors {
            return self.clone();
        }
        let mask = |value| b.and(b.add(value, zero), b.int(-SECTOR));
        // `llvm.ptrmask` crashes the NVPTX back end of LLVM 22.
        let address = mask(b.cast("llvm.ptrtoint", self.origin, "i64"));
        let masked = |step: &Step| if let Step::Variable(bytes) = *step { Step::Variable(mask(bytes)) } else { *step };
        Self {
            origin: b.cast("llvm.inttoptr", address, "!llvm.ptr<1>"),
            steps: self.steps.iter().map(masked).collect(),
            ..self.clone()
        }
    }

    /// Reads no entry of a table that the nest does not, whatever the subscripts are.
    pub fn address(&self, b: Builder, subscripts: impl IntoIterator<Item = Value>) -> Value {
        let descend = |address, (dimension, (subscript, step)): (usize, (Value, &Step))| {
            let subscript = self
                .table
                .get(dimension)
                .map_or(subscript, |&[least, greatest]| b.max(b.min(subscript, greatest), least));
            let address = memory::advance(b, address, b.mul(subscript, step.value(b)), Scalar::Int(8));
            if dimension + 1 == self.table.len() {
                memory::load(b, address, address.kind(), Scalar::I64)
            } else {
                address
            }
        };
        subscripts.into_iter().zip(&self.steps).enumerate().fold(self.origin, descend)
    }

    /// A row-major layout for the declared sizes, or else for the footprint: the bytes that it needs, a multiple
    /// of a cache line, and a function that places it at an address.
    pub fn dense(
        b: Builder,
        array: &Array,
        footprint: Option<&Footprint>,
    ) -> (Step, impl Fn(Builder, Value) -> Self + use<>) {
        Self::row_major(b, array, footprint, Padding::ForCaches)
    }

    /// As [`Placement::dense`] for a GPU's global memory. In each row of a matrix, column 0 would start a [`SECTOR`].
    pub fn on_device(
        b: Builder,
        array: &Array,
        footprint: Option<&Footprint>,
    ) -> (Step, impl Fn(Builder, Value) -> Self + use<>) {
        Self::row_major(b, array, footprint, Padding::ToSectors)
    }

    /// As [`Placement::dense`], with no byte of padding.
    pub fn packed(
        b: Builder,
        array: &Array,
        footprint: Option<&Footprint>,
    ) -> (Step, impl Fn(Builder, Value) -> Self + use<>) {
        Self::row_major(b, array, footprint, Padding::None)
    }

    fn row_major(
        b: Builder,
        array: &Array,
        footprint: Option<&Footprint>,
        padding: Padding,
    ) -> (Step, impl Fn(Builder, Value) -> Self + use<>) {
        let (mut size, mut steps, mut lowest) =
            (Step::Constant(array.element.bytes() * array.cell), Vec::new(), Vec::new());
        let padded = padding == Padding::ForCaches;
        let in_sectors = padding == Padding::ToSectors && footprint.is_some_and(|touched| is_wide(array, touched));
        for dimension in (0..array.rank()).rev() {
            steps.insert(0, size);
            let (first, count) = match (array.sizes.get(dimension).copied().flatten(), footprint) {
                (Some(count), _) => (b.int(0), Step::Constant(count)),
                (None, Some(footprint)) if in_sectors && dimension + 1 == array.rank() => {
                    let ([first, last], each) = (footprint.ranges[dimension], SECTOR / array.element.bytes());
                    let [first, end] = [first, b.add(last, b.int(each))].map(|column| b.and(column, b.int(-each)));
                    (first, Step::Variable(b.select(footprint.touched, b.sub(end, first), b.int(0))))
                }
                (None, Some(footprint)) => {
                    (footprint.ranges[dimension][0], Step::Variable(footprint.extent(b, dimension)))
                }
                (None, None) => (b.int(0), Step::Constant(0)),
            };
            lowest.insert(0, first);
            size = match (size, count) {
                (Step::Constant(size), Step::Constant(count)) => {
                    Step::Constant(size.saturating_mul(count).min(hedra_poly::SATURATED))
                }
                _ if !padded => Step::Variable(b.saturating_product([size.value(b), count.value(b)])),
                // An odd number of lines keeps a column out of a single cache set.
                _ => Step::Variable(
                    b.or(whole_lines(b, b.saturating_product([size.value(b), count.value(b)])), b.int(CACHE_LINE)),
                ),
            };
        }
        if padded && let Step::Constant(bytes) = &mut size {
            *bytes = (*bytes + CACHE_LINE - 1) & -CACHE_LINE;
        }
        let place = move |b: Builder, start| {
            let backwards = lowest.iter().map(|&first| b.sub(b.int(0), first));
            let at_start = Self { origin: start, steps: steps.clone(), table: Vec::new(), in_sectors };
            Self { origin: at_start.address(b, backwards), ..at_start }
        };
        (size, place)
    }
}

fn whole_lines(b: Builder, bytes: Value) -> Value {
    b.and(b.add(bytes, b.int(CACHE_LINE - 1)), b.int(-CACHE_LINE))
}

/// Whether rows can be longer than a few channels or coordinates, which padding would only dilute.
fn is_wide(array: &Array, footprint: &Footprint) -> bool {
    let is_long = |points: &hedra_isl::Set| {
        let (least, greatest) = points.coordinate(points.rank() - 1).intersect_domain(points).bounds();
        least.zip(greatest).is_none_or(|(least, greatest)| greatest - least >= 64)
    };
    array.cell == 1
        && array.rank() > 0
        && array.sizes.last().is_none_or(Option::is_none)
        && footprint.points.as_ref().is_some_and(is_long)
}
