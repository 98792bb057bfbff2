//! Loads and stores across the lanes of a vector loop.

use crate::Emitter;
use crate::instance::Site;
use hedra_bridge::{Builder, Value};
use hedra_isl::{Ast, Expr};
use hedra_poly::{Arith, Predicate, Scalar, memory};

#[derive(Clone, Copy)]
pub struct Lanes {
    /// Of the loop. Its counter is bound to the first lane's value.
    pub depth: usize,
    pub count: i64,
    /// The lanes that run, if not all. What is the same in all lanes may be loaded whatever the mask is.
    pub mask: Option<Value>,
}

pub fn is_vector(value: Value) -> bool {
    value.kind().to_string().starts_with("vector")
}

impl Lanes {
    pub fn of(self, kind: impl std::fmt::Display) -> String {
        format!("vector<{}x{kind}>", self.count)
    }

    pub fn spread(self, b: Builder, value: Value) -> Value {
        if is_vector(value) { value } else { b.cast("vector.broadcast", value, self.of(value.kind())) }
    }

    pub fn numbers(self, b: Builder, kind: Scalar) -> Value {
        b.literal(format_args!("{:?}", (0..self.count).collect::<Vec<_>>()), b.kind(self.of(kind)))
    }

    /// Only the lanes from `first` to `last`.
    pub fn between(self, b: Builder, bounds: [Value; 2]) -> Self {
        let [first, last] = bounds.map(|bound| self.spread(b, b.cast("arith.trunci", bound, "i32")));
        let numbers = self.numbers(b, Scalar::Int(32));
        Self {
            mask: Some(b.and(b.compare(Predicate::Ge, numbers, first), b.compare(Predicate::Le, numbers, last))),
            ..self
        }
    }

    /// The lanes that run and meet `condition`; `None` for all.
    pub fn active(self, b: Builder, condition: Option<Value>) -> Option<Value> {
        match (self.mask, condition.map(|condition| self.spread(b, condition))) {
            (Some(mask), Some(condition)) => Some(b.select(mask, condition, mask)),
            (mask, condition) => mask.or(condition),
        }
    }

    pub fn lane(b: Builder, vector: Value, lane: i64, kind: Scalar) -> Value {
        b.op("vector.extract", &[vector]).parsed("static_position", format_args!("array<i64: {lane}>")).typed(kind)
    }

    pub fn gather(self, b: Builder, lane: impl Fn(i64) -> Value) -> Value {
        let elements: Vec<_> = (0..self.count).map(lane).collect();
        b.op("vector.from_elements", &elements).typed(self.of(elements[0].kind()))
    }

    /// Hides a mask's value from LLVM. Its x86 back end turns a masked store that narrows, if the mask is a constant
    /// with one lane, into a scalar store that does not narrow.
    fn opaque(self, b: Builder, mask: Value) -> Value {
        let (bits, resize) = (Scalar::Int(self.count as u32), |op, value: Value, to: Scalar| {
            if Scalar::of(value.kind()) == Some(to) { value } else { b.cast(op, value, to) }
        });
        let word = resize("arith.extui", b.cast("llvm.bitcast", mask, bits), Scalar::I64);
        let hidden = b.opaque(word);
        b.cast("llvm.bitcast", resize("arith.trunci", hidden, bits), mask.kind())
    }

    /// Picks lanes from two vectors, numbered through both.
    pub fn shuffle(b: Builder, vectors: [Value; 2], order: impl Iterator<Item = usize>) -> Value {
        let order: Vec<_> = order.map(|lane| lane.to_string()).collect();
        b.op("vector.shuffle", &vectors)
            .parsed("mask", format_args!("array<i64: {}>", order.join(", ")))
            .value(vectors[0].kind())
    }

    fn reverse(self, b: Builder, vector: Value) -> Value {
        Self::shuffle(b, [vector; 2], (0..self.count as usize).rev())
    }
}

/// A `locality` of 3 asks for the first-level cache, and 2 for the second.
fn prefetch(b: Builder, address: Value, locality: i32) {
    let settings = [("rw", 0), ("hint", locality), ("cache", 1)].into_iter();
    let op = b.op("llvm.intr.prefetch", &[address]);
    settings.fold(op, |op, (name, value)| op.parsed(name, format_args!("{value} : i32"))).build();
}

/// Where the lanes' elements are.
enum Spread {
    /// Side by side from this address, perhaps backwards.
    Packed {
        lowest: Value,
        reversed: bool,
    },
    Apart,
}

impl Emitter<'_> {
    /// This emitter for one lane alone.
    pub(crate) fn in_lane(&self, b: Builder, lanes: Lanes, lane: i64) -> Self {
        let mut single = Self { lanes: None, ..self.clone() };
        let counter = Expr::Counter(lanes.depth);
        single.bindings.bind(lanes.depth, b.add(self.bindings.value(b, &counter), b.int(lane)), &counter, &counter);
        single
    }

    fn cell_address(&self, b: Builder, site: &Site) -> Value {
        self.arrays[&site.array].address(b, site.subscripts.iter().map(|subscript| self.bindings.value(b, subscript)))
    }

    pub(crate) fn address(&self, b: Builder, site: &Site, kind: Scalar) -> Value {
        let cell = self.cell_address(b, site);
        site.index.map_or(cell, |index| memory::advance(b, cell, index, kind))
    }

    fn addresses(&self, b: Builder, lanes: Lanes, site: &Site, kind: Scalar) -> Value {
        let cells = self.cell_addresses(b, lanes, site);
        site.index.map_or(cells, |index| memory::advance(b, cells, lanes.spread(b, index), kind))
    }

    fn cell_addresses(&self, b: Builder, lanes: Lanes, site: &Site) -> Value {
        let placement = &self.arrays[&site.array];
        if !placement.table.is_empty() {
            let address = |lane| b.cast("llvm.ptrtoint", self.in_lane(b, lanes, lane).cell_address(b, site), "i64");
            return b.cast("llvm.inttoptr", lanes.gather(b, address), lanes.of("!llvm.ptr"));
        }
        let terms = site.subscripts.iter().zip(&placement.steps);
        let offsets = terms.fold(lanes.spread(b, b.int(0)), |sum, (subscript, step)| {
            b.add(sum, b.mul(lanes.spread(b, self.integer(b, subscript)), lanes.spread(b, step.value(b))))
        });
        memory::advance(b, placement.origin, offsets, Scalar::Int(8))
    }

    /// Returns the stride of `site`'s cell along the loop at `depth`, in bytes, if it is a constant.
    pub(crate) fn get_byte_stride(&self, site: &Site, depth: usize) -> Option<i64> {
        let placement = &self.arrays[&site.array];
        if site.subscripts[..placement.table.len()].iter().any(|row| row.uses(depth)) {
            return None;
        }
        let terms = site.subscripts.iter().zip(&placement.steps).filter(|(subscript, _)| subscript.uses(depth));
        terms.map(|(subscript, step)| subscript.slope(depth)?.checked_mul(step.constant()?)).sum()
    }

    fn spread_of(&self, b: Builder, lanes: Lanes, site: &Site, kind: Scalar) -> Spread {
        match self.get_byte_stride(site, lanes.depth).filter(|_| !site.index.is_some_and(is_vector)) {
            Some(bytes) if bytes.abs() == kind.bytes() => {
                let reversed = bytes < 0;
                Spread::Packed {
                    lowest: self.in_lane(b, lanes, if reversed { lanes.count - 1 } else { 0 }).address(b, site, kind),
                    reversed,
                }
            }
            _ => Spread::Apart,
        }
    }

    /// The lanes, if an access or its operands differ between them.
    fn lanes_for(&self, site: &Site, operands: impl IntoIterator<Item = Value>) -> Option<Lanes> {
        let varies = operands.into_iter().chain(site.index).any(is_vector);
        self.lanes.filter(|lanes| varies || site.subscripts.iter().any(|subscript| subscript.uses(lanes.depth)))
    }

    /// The address of the first lane's element, if the others follow it.
    fn packed_address(&self, b: Builder, site: &Site, kind: Scalar) -> Option<Value> {
        match self.spread_of(b, self.lanes?, site, kind) {
            Spread::Packed { lowest, reversed: false } => Some(lowest),
            _ => None,
        }
    }

    /// How many lanes from here the first store of `body` is aligned to a vector, if it stores whole vectors.
    pub(crate) fn lanes_to_boundary(&self, b: Builder, body: &Ast) -> Option<Value> {
        let first = if let Ast::Block(parts) = body { parts.first()? } else { body };
        let Ast::Instance { statement, outputs } = first else { return None };
        let (statement, count) = (self.code.statements[statement], self.lanes?.count);
        let (step, site) =
            statement.body.iter().zip(Site::all(statement, outputs)).find(|(step, _)| step.is_store())?;
        let site = site.filter(|_| count.count_ones() == 1 && step.index().is_none())?;
        let address = b.cast("llvm.ptrtoint", self.packed_address(b, &site, step.kind)?, "i64");
        let elements = b.apply(
            "arith.shrui",
            &[b.sub(b.int(0), b.apply("llvm.freeze", &[address])), b.int(step.kind.bytes().ilog2().into())],
        );
        Some(b.and(elements, b.int(count - 1)))
    }

    /// Asks for the elements that the lanes will have in the next strip of their loop.
    pub(crate) fn prefetch_next_strip(&self, b: Builder, site: &Site, kind: Scalar) -> Option<()> {
        let strip = b.int(self.loops[self.lanes?.depth].extent?);
        prefetch(b, memory::advance(b, self.packed_address(b, site, kind)?, strip, kind), 3);
        Some(())
    }

    /// Asks for the same elements of a later row. The processor does not foresee a copy of a block's short rows.
    pub(crate) fn prefetch_later_row(&self, b: Builder, site: &Site, kind: Scalar) -> Option<()> {
        const AHEAD: i64 = 8;
        let placement = Some(&self.arrays[&site.array]).filter(|placement| placement.table.is_empty())?;
        let [.., row, _] = &placement.steps[..] else { return None };
        let ahead = b.mul(row.value(b), b.int(AHEAD));
        prefetch(b, memory::advance(b, self.packed_address(b, site, kind)?, ahead, Scalar::Int(8)), 2);
        Some(())
    }

    pub(crate) fn read(&self, b: Builder, site: &Site, kind: Scalar, condition: Option<Value>) -> Value {
        if let Some(&value) = self.slid.get(&(site.array.clone(), site.subscripts.to_vec())) {
            return value;
        }
        let plainly = || self.read_memory(b, site, kind, condition);
        self.through_block(b, site, kind, None, plainly).unwrap_or_else(plainly)
    }

    fn read_memory(&self, b: Builder, site: &Site, kind: Scalar, condition: Option<Value>) -> Value {
        let Some(lanes) = self.lanes_for(site, condition) else {
            let (address, scalar) = (self.address(b, site, kind), b.kind(kind));
            let Some(condition) = condition else { return memory::load(b, address, scalar, kind) };
            let read =
                |b: Builder, taken| vec![if taken { memory::load(b, address, scalar, kind) } else { b.zero(scalar) }];
            return b.choose(condition, &[scalar], read).result();
        };
        let vector = b.kind(lanes.of(kind));
        let masked = |name, place, mask| {
            b.op(name, &[place, mask, b.zero(vector)])
                .parsed("alignment", format_args!("{} : i32", kind.bytes()))
                .value(vector)
        };
        match (self.spread_of(b, lanes, site, kind), lanes.active(b, condition)) {
            (Spread::Packed { lowest, reversed }, mask) => {
                let ordered = |value| if reversed { lanes.reverse(b, value) } else { value };
                ordered(mask.map_or_else(
                    || memory::load(b, lowest, vector, kind),
                    |mask| masked("llvm.intr.masked.load", lowest, ordered(mask)),
                ))
            }
            (Spread::Apart, None) => lanes.gather(b, |lane| self.in_lane(b, lanes, lane).read(b, site, kind, None)),
            (Spread::Apart, Some(mask)) => {
                masked("llvm.intr.masked.gather", self.addresses(b, lanes, site, kind), mask)
            }
        }
    }

    pub(crate) fn write(&self, b: Builder, site: &Site, kind: Scalar, value: Value, condition: Option<Value>) {
        if self.through_block(b, site, kind, Some(value), || value).is_some() {
            return;
        }
        let Some(lanes) = self.lanes_for(site, [value].into_iter().chain(condition)) else {
            let store = |b| memory::store(b, value, self.address(b, site, kind), kind);
            return condition.map_or_else(|| store(b), |condition| b.when(condition, store));
        };
        let value = lanes.spread(b, value);
        let masked = |name, operands: [Value; 3]| {
            b.op(name, &operands).parsed("alignment", format_args!("{} : i32", kind.bytes())).build();
        };
        match (self.spread_of(b, lanes, site, kind), lanes.active(b, condition)) {
            (Spread::Packed { lowest, reversed }, mask) => {
                let ordered = |value| if reversed { lanes.reverse(b, value) } else { value };
                match mask {
                    Some(mask) => {
                        let mask = if matches!(kind, Scalar::Int(..64)) { lanes.opaque(b, mask) } else { mask };
                        masked("llvm.intr.masked.store", [ordered(value), lowest, ordered(mask)])
                    }
                    None => memory::store(b, ordered(value), lowest, kind),
                }
            }
            (Spread::Apart, None) => {
                (0..lanes.count).for_each(|lane| {
                    self.in_lane(b, lanes, lane).write(b, site, kind, Lanes::lane(b, value, lane, kind), None)
                });
            }
            (Spread::Apart, Some(mask)) => {
                masked("llvm.intr.masked.scatter", [value, self.addresses(b, lanes, site, kind), mask])
            }
        }
    }
}
