//! Runs lanes that each walk along a row of their own, a square block of elements at a time.
//!
//!   before: for u in 0..8 { vector i { p[i][u] = f(p[i][u - 1], a[i][u]) } }      a gather and a scatter for each u
//!   after:  load 8 rows of a, and transpose them; 8 vector steps; transpose the 8 results, and store 8 rows of p
//!
//! An array takes part if all its accesses run along rows like that. If it is written they must be the same rows, so
//! that the columns kept here are all there is to know about it.

use crate::Emitter;
use crate::instance::Site;
use crate::lanes::Lanes;
use crate::row::Row;
use hedra_bridge::{Builder, Value};
use hedra_isl::{Ast, Expr};
use hedra_poly::{Arith, Instruction, Role, Scalar, memory};
use indexmap::IndexMap;
use std::cell::RefCell;
use std::rc::Rc;

/// An access that walks along a row in each lane, and is at `offset + slope * u` there.
#[derive(Clone)]
struct Walk {
    rows: Row,
    offset: i64,
    slope: i64,
}

/// The columns of some rows that one vector of lanes has loaded or stored, by their position.
struct Columns {
    rows: Row,
    first_lane: i64,
    values: IndexMap<i64, Value>,
    /// The lowest position of each block that is still to be stored, with its address in each row.
    unstored: IndexMap<i64, (Vec<Value>, Scalar)>,
}

pub struct Blocks {
    /// Of the loop along the rows.
    depth: usize,
    size: i64,
    /// The stores of each array that takes part.
    arrays: IndexMap<String, Vec<Walk>>,
    columns: RefCell<Vec<Columns>>,
}

impl Walk {
    /// The loop at `depth` runs along the rows, and the one inside it across them.
    fn of(site: &Site, depth: usize) -> Option<Self> {
        let (rows, offset, slope) = site.along_row(depth)?;
        let walks = slope.abs() == 1
            && !site.subscripts.last()?.uses(depth + 1)
            && rows.outer.iter().any(|expr| expr.uses(depth + 1));
        walks.then_some(Self { rows, offset, slope })
    }

    /// The step at which it is at its lowest position.
    fn lowest_step(&self, size: i64) -> i64 {
        if self.slope > 0 { 0 } else { size - 1 }
    }

    fn position(&self, step: i64) -> i64 {
        self.offset + self.slope * step
    }
}

/// Exchanges the bits of the row and column numbers, one at a time.
fn transpose(b: Builder, mut vectors: Vec<Value>) -> Vec<Value> {
    let size = vectors.len();
    for bit in (0..size.ilog2()).map(|power| 1 << power) {
        let exchanged = |row: usize| {
            let source = |column: usize| (column & !bit | row & bit) + if column & bit == 0 { 0 } else { size };
            Lanes::shuffle(b, [vectors[row & !bit], vectors[row | bit]], (0..size).map(source))
        };
        vectors = (0..size).map(exchanged).collect();
    }
    vectors
}

impl Emitter<'_> {
    /// Gathers the accesses in `ast`, if it is only whole vectors of `size` lanes at `depth` around statements.
    fn whole_vectors<'s>(
        &'s self,
        ast: &'s Ast,
        [depth, size]: [i64; 2],
        in_lanes: bool,
        found: &mut Vec<(&'s Instruction, Site<'s>)>,
    ) -> Option<()> {
        match ast {
            Ast::Mark { name, body } => {
                let band = self.code.marked(name);
                (band.role == Role::Vector && band.tile == Some(size) && band.extent.is_some()).then_some(())?;
                self.whole_vectors(body, [depth, size], in_lanes, found)
            }
            Ast::For { depth: at, first: Expr::Int(0), last: Expr::Int(last), step: 1, body }
                if *at as i64 == depth && (last + 1) % size == 0 && last / size < crate::emit::MOST_COPIES =>
            {
                self.whole_vectors(body, [depth, size], true, found)
            }
            Ast::Block(parts) => {
                parts.iter().try_for_each(|part| self.whole_vectors(part, [depth, size], in_lanes, found))
            }
            Ast::Instance { statement, outputs } if in_lanes && !self.code.statements[statement].has_loop() => {
                let statement = self.code.statements[statement];
                let sites = statement.body.iter().zip(Site::all(statement, outputs));
                found.extend(sites.filter_map(|(step, site)| step.access().and(Some((step, site?)))));
                Some(())
            }
            _ => None,
        }
    }

    /// Emits a loop through square blocks, if it has the shape for that.
    pub(crate) fn transposed(&self, b: Builder, header: &Ast) -> Option<()> {
        let Ast::For { depth, first: Expr::Int(0), last: Expr::Int(last @ 1..64), step: 1, ref body } = *header else {
            return None;
        };
        let (band, size, mut sites) = (self.loops[depth], last + 1, Vec::new());
        if band.role != Role::Sequential || band.extent != Some(size) || size.count_ones() != 1 || self.lanes.is_some()
        {
            return None;
        }
        self.whole_vectors(body, [depth as i64 + 1, size], false, &mut sites)?;
        let stores_of = |name: &String| {
            let placement = &self.arrays[name];
            let walk = |(step, site): &(&Instruction, Site)| {
                let dense = placement.has_dense_rows(step.kind);
                Some((step.is_store(), Walk::of(site, depth).filter(|_| dense && step.condition().is_none())?))
            };
            let walks: Vec<_> =
                sites.iter().filter(|(_, site)| site.array == *name).map(walk).collect::<Option<_>>()?;
            let stores: Vec<_> = walks.iter().filter(|(is_store, _)| *is_store).map(|(_, walk)| walk.clone()).collect();
            let apart = stores.first().is_some_and(|store| walks.iter().any(|(_, walk)| walk.rows != store.rows));
            (!apart).then(|| (name.clone(), stores))
        };
        let arrays: IndexMap<_, _> = sites.iter().filter_map(|(_, site)| stores_of(&site.array)).collect();
        (!arrays.is_empty()).then_some(())?;

        let blocks = Rc::new(Blocks { depth, size, arrays, columns: RefCell::default() });
        for step in 0..size {
            let mut inner = Self { blocks: Some(blocks.clone()), ..self.counting(header, b.int(step)) };
            inner.constants.insert(depth, step);
            inner.emit(b, body);
        }
        for Columns { values, unstored, .. } in blocks.columns.take() {
            for (lowest, (addresses, kind)) in unstored {
                let rows = transpose(b, (lowest..lowest + size).map(|position| values[&position]).collect());
                rows.into_iter().zip(addresses).for_each(|(row, address)| memory::store(b, row, address, kind));
            }
        }
        Some(())
    }

    /// Loads a column, or stores `value` in it, if the array goes through blocks. `gather` loads one column alone.
    pub(crate) fn through_block(
        &self,
        b: Builder,
        site: &Site,
        kind: Scalar,
        value: Option<Value>,
        gather: impl FnOnce() -> Value,
    ) -> Option<Value> {
        let (blocks, lanes) = (self.blocks.as_ref()?, self.lanes?);
        let (stores, walk) = (blocks.arrays.get(&site.array)?, Walk::of(site, blocks.depth)?);
        let (first_lane, position) = (self.constants[&lanes.depth], walk.position(self.constants[&blocks.depth]));
        let mut all = blocks.columns.borrow_mut();
        let known = all.iter().position(|known| known.rows == walk.rows && known.first_lane == first_lane);
        let at = known.unwrap_or_else(|| {
            all.push(Columns {
                rows: walk.rows.clone(),
                first_lane,
                values: IndexMap::new(),
                unstored: IndexMap::new(),
            });
            all.len() - 1
        });
        let (Columns { values, unstored, .. }, step) = (&mut all[at], walk.lowest_step(blocks.size));
        let addresses = || {
            let (mut start, counter) = (self.clone(), Expr::Int(step));
            start.bindings.bind(blocks.depth, b.int(step), &counter, &counter);
            (0..lanes.count).map(|lane| start.in_lane(b, lanes, lane).address(b, site, kind)).collect::<Vec<_>>()
        };
        // A recurrence reads what it has just stored, but for its first few steps.
        let is_recurrence =
            |store: &Walk| store.slope == walk.slope && (1..=2).contains(&((store.offset - walk.offset) * walk.slope));
        if let Some(value) = value {
            values.insert(position, lanes.spread(b, value));
            unstored.entry(walk.position(step)).or_insert_with(|| (addresses(), kind));
        } else if !values.contains_key(&position) && stores.iter().any(is_recurrence) {
            values.insert(position, gather());
        } else if !values.contains_key(&position) {
            let rows = addresses().into_iter().map(|address| memory::load(b, address, b.kind(lanes.of(kind)), kind));
            for (position, column) in (walk.position(step)..).zip(transpose(b, rows.collect())) {
                values.entry(position).or_insert(column);
            }
        }
        Some(values[&position])
    }
}
