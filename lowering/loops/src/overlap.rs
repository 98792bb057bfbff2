//! Tests that different subscripts of a written array mean different bytes, and that it overlaps no other.
//!
//! Arrays are compared in pairs by the addresses that their footprints lie between. Rows that are reached
//! through a table of pointers can be anywhere, so all are sorted by address, in time n log n for n rows.
//! An array of indices is scanned for its range.

use crate::host::{call, declare, keeping_errno};
use crate::{Guarded, Placement, Step};
use hedra_bridge::{Builder, Value};
use hedra_poly::{Arith, Predicate, SATURATED, Scalar, Scop, memory};

/// The i64s of a span in the list that is sorted: its start, its end, and its end again if it is written.
const FIELDS: i64 = 3;

/// Some bytes, from `start` up to `end`.
#[derive(Clone, Copy)]
struct Span {
    start: Value,
    end: Value,
    touched: Value,
    written: bool,
}

/// The rows of a table: each has the span `offsets` from its own address.
struct Rows<'a> {
    placement: &'a Placement,
    offsets: Span,
}

impl Span {
    fn from(self, b: Builder, pointer: Value) -> Self {
        let origin = b.apply("llvm.freeze", &[b.cast("llvm.ptrtoint", pointer, "i64")]);
        Self { start: b.add(origin, self.start), end: b.add(origin, self.end), ..self }
    }
}

pub fn is_separate(b: Builder, scop: &Scop, guarded: &Guarded) -> Value {
    let (mut conditions, mut spans, mut tables) = (Vec::new(), Vec::<(Span, Option<i64>)>::new(), Vec::new());
    conditions.extend(guarded.indices.values().map(|&[least, _]| b.compare(Predicate::Ge, least, b.int(0))));
    for (name, placement) in &guarded.arrays {
        let (array, footprint, split) = (&scop.arrays[name], guarded.footprints.get(name), placement.table.len());
        let (ranges, written) =
            footprint.map_or((&[][..], false), |footprint| (&footprint.ranges[..], footprint.written));
        let touched = footprint.map_or_else(|| b.boolean(placement.steps.is_empty()), |footprint| footprint.touched);
        let mut measure = |ranges: &[_], steps: &[_], bytes, written| {
            let ([start, end], sound) = offsets(b, ranges, steps, bytes, written);
            conditions.push(b.select(touched, sound, b.boolean(true)));
            Span { start, end, touched, written }
        };
        let (inner, steps): (Vec<_>, Vec<_>) = guarded.dimensions(b, name, array).into_iter().unzip();
        let mut span = measure(&inner, &steps, array.element.bytes() * array.cell, written);
        if split > 0 {
            tables.push(Rows { placement, offsets: span });
            span = measure(&ranges[..split], &placement.steps[..split], Scalar::I64.bytes(), false);
        }
        let span = span.from(b, placement.origin);
        for (other, _) in spans
            .iter()
            .filter(|(other, record)| (other.written || span.written) && (record.is_none() || *record != array.record))
        {
            let apart = b.or(
                b.compare(Predicate::BelowOrEq, span.end, other.start),
                b.compare(Predicate::BelowOrEq, other.end, span.start),
            );
            conditions.push(b.select(b.and(span.touched, other.touched), apart, b.boolean(true)));
        }
        spans.push((span, array.record));
    }
    if tables.is_empty() {
        return b.all(conditions);
    }
    let spans: Vec<_> = spans.into_iter().map(|(span, _)| span).collect();
    b.and_then(b.all(conditions), |b| keeping_errno(b, |_| rows_are_apart(b, &spans, &tables)))
}

/// The least and the greatest value in the box around the elements of `array` that the nest reads.
pub fn extremes(b: Builder, guarded: &Guarded, array: &str, element: Scalar) -> [Value; 2] {
    let start = [b.int(i64::MAX), b.int(i64::MIN)];
    let Some(footprint) = guarded.footprints.get(array) else { return [b.int(-1); 2] };
    let found = fold_box(b, &footprint.ranges, footprint.touched, &[], &start, &|b, subscripts, seen| {
        let value =
            memory::load(b, guarded.arrays[array].address(b, subscripts.iter().copied()), b.kind(element), element);
        let value = if element == Scalar::I64 { value } else { b.cast("arith.extsi", value, "i64") };
        vec![b.min(seen[0], value), b.max(seen[1], value)]
    });
    [found[0], found[1]]
}

/// Takes the subscripts of a point and the values so far, and gives the next values.
type Visit<'a> = &'a dyn Fn(Builder, &[Value], &[Value]) -> Vec<Value>;

/// Carries values through each point of a box, if it is `touched`.
fn fold_box(
    b: Builder,
    ranges: &[[Value; 2]],
    touched: Value,
    outer: &[Value],
    carried: &[Value],
    visit: Visit,
) -> Vec<Value> {
    let Some(&[least, greatest]) = ranges.get(outer.len()) else {
        let kinds: Vec<_> = carried.iter().map(|value| value.kind()).collect();
        return b
            .choose(touched, &kinds, |b, touched| if touched { visit(b, outer, carried) } else { carried.into() })
            .results();
    };
    let end = b.select(touched, b.add(greatest, b.int(1)), least);
    b.repeat([least, end, b.int(1)], carried, |b, index, carried| {
        fold_box(b, ranges, touched, &[outer, &[index]].concat(), &carried, visit)
    })
    .results()
}

/// The least offset and the end of the greatest, and a test that these are small and that the rows of a written
/// array do not run into each other. The arithmetic has 128 bits, so it cannot overflow.
fn offsets(
    b: Builder,
    ranges: &[[Value; 2]],
    steps: &[Step],
    element_bytes: i64,
    written: bool,
) -> ([Value; 2], Value) {
    let wide = |value| b.cast("arith.extsi", value, "i128");
    let (mut lowest, mut end, mut conditions) = (wide(b.int(0)), wide(b.int(element_bytes)), Vec::new());
    for (&[least, greatest], step) in ranges.iter().zip(steps).rev() {
        let step = wide(step.value(b));
        if written {
            let clears_inner = b.compare(Predicate::Ge, b.apply("math.absi", &[step]), b.sub(end, lowest));
            conditions.push(b.or(b.compare(Predicate::Eq, least, greatest), clears_inner));
        }
        let (first, last) = (b.mul(wide(least), step), b.mul(wide(greatest), step));
        (lowest, end) = (b.add(lowest, b.min(first, last)), b.add(end, b.max(first, last)));
        conditions.push(b.compare(Predicate::Gt, lowest, wide(b.int(-SATURATED / 2))));
        conditions.push(b.compare(Predicate::Lt, end, wide(b.int(SATURATED / 2))));
    }
    ([lowest, end].map(|offset| b.cast("arith.trunci", offset, "i64")), b.all(conditions))
}

fn rows_are_apart(b: Builder, spans: &[Span], tables: &[Rows]) -> Value {
    let (pointer, integer, zero) = (b.kind("!llvm.ptr"), b.kind("i64"), b.int(0));
    let row_count = |rows: &Rows| {
        let extents = rows.placement.table.iter().map(|&[least, greatest]| b.add(b.sub(greatest, least), b.int(1)));
        b.select(rows.offsets.touched, b.saturating_product(extents), zero)
    };
    let most = tables.iter().fold(b.int(spans.len() as i64), |sum, rows| b.add(sum, row_count(rows)));
    let list = call(b, "malloc", &[b.mul(most, b.int(8 * FIELDS))], Some(pointer)).result();
    let field = |b: Builder, entry, field| {
        memory::advance(b, list, b.add(b.mul(entry, b.int(FIELDS)), b.int(field)), Scalar::I64)
    };
    let push = |b: Builder, count, span: Span| {
        let fields = [span.start, span.end, if span.written { span.end } else { zero }];
        fields.into_iter().zip(0..).for_each(|(value, at)| memory::store(b, value, field(b, count, at), Scalar::I64));
        b.add(count, b.cast("arith.extui", span.touched, "i64"))
    };
    b.and_then(b.compare(Predicate::Ne, b.cast("llvm.ptrtoint", list, "i64"), zero), |b| {
        let count = spans.iter().fold(zero, |count, &span| push(b, count, span));
        let count = tables.iter().fold(count, |count, Rows { placement, offsets }| {
            let row = |b: Builder, entry: &[Value], count: &[Value]| {
                vec![push(b, count[0], offsets.from(b, placement.address(b, entry.iter().copied())))]
            };
            fold_box(b, &placement.table, offsets.touched, &[], &[count], &row)[0]
        });
        call(b, "qsort", &[list, count, b.int(8 * FIELDS), comparison(b)], None);
        // Carries the furthest end so far, that of a written span, and whether all is well.
        let scan = b.repeat([zero, count, b.int(1)], &[zero, zero, b.boolean(true)], |b, entry, seen| {
            let [start, end, written_end] =
                [0, 1, 2].map(|at| memory::load(b, field(b, entry, at), integer, Scalar::I64));
            let limit = b.select(b.compare(Predicate::Eq, written_end, zero), seen[1], seen[0]);
            let further = |a, c| b.apply("arith.maxui", &[a, c]);
            vec![
                further(seen[0], end),
                further(seen[1], written_end),
                b.and(seen[2], b.compare(Predicate::AboveOrEq, start, limit)),
            ]
        });
        call(b, "free", &[list], None);
        scan.results()[2]
    })
}

/// The address of a function that orders spans by their start.
fn comparison(b: Builder) -> Value {
    const NAME: &str = "hedra.compare_starts";
    let pointer = b.kind("!llvm.ptr");
    declare(b, NAME, |top| {
        let function =
            top.op("llvm.func", &[]).string("sym_name", NAME).parsed("function_type", "!llvm.func<i32 (ptr, ptr)>");
        let body = function.parsed("linkage", "#llvm.linkage<internal>").region(&[pointer; 2]).build().body();
        let b = top.inside(body);
        let [first, second] = [0, 1].map(|side| memory::load(b, body.argument(side), b.kind("i64"), Scalar::I64));
        b.op("llvm.return", &[b.op("llvm.intr.ucmp", &[first, second]).typed("i32")]).build();
    });
    memory::symbol_address(b, NAME)
}
