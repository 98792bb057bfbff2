//! Takes a stencil's neighbours along a row from one load, and the one before it.
//!
//!   before: for i += 8 { a[i - 1 ..] + a[i ..] + a[i + 1 ..] }
//!   after:  for i += 8 { new = a[i + 1 ..]; shift(old, new, 2) + shift(old, new, 1) + new; old = new }
//!
//! A vector as wide as a cache line crosses one wherever it is not aligned, and then costs two loads.

use crate::Emitter;
use crate::instance::Site;
use crate::lanes::Lanes;
use crate::placement::CACHE_LINE;
use hedra_bridge::{Builder, Value};
use hedra_isl::{Ast, Expr};
use hedra_poly::{Arith, Predicate, Scalar};
use indexmap::IndexMap;
use std::rc::Rc;

/// The value of each load that is not made, by its array and subscripts.
pub type Slid = Rc<IndexMap<(String, Vec<Expr>), Value>>;

/// Loads from one row, by their offset along it.
struct Window<'a> {
    loads: Vec<(i64, Site<'a>)>,
    kind: Scalar,
}

impl Emitter<'_> {
    fn windows<'s>(&'s self, body: &'s Ast, lanes: Lanes) -> Vec<Window<'s>> {
        let Ast::Instance { statement, outputs } = body else { return Vec::new() };
        let statement = self.code.statements[statement];
        let steps = statement.body.iter().zip(Site::all(statement, outputs));
        let written: Vec<_> = statement.touches().into_iter().filter(|it| it.writes).map(|it| it.array).collect();
        let mut rows: Vec<(_, Window)> = Vec::new();
        for (step, site) in steps.filter(|(step, _)| step.access().is_some() && step.operands.is_empty()) {
            let Some(site) = site.filter(|site| !written.contains(&site.array)) else { continue };
            let Some((row, offset, 1)) = site.along_row(lanes.depth) else { continue };
            if lanes.count * step.kind.bytes() != CACHE_LINE || !self.arrays[&site.array].has_dense_rows(step.kind) {
                continue;
            }
            match rows.iter_mut().find(|(known, _)| *known == row) {
                Some((_, window)) => window.loads.push((offset, site)),
                None => rows.push((row, Window { loads: vec![(offset, site)], kind: step.kind })),
            }
        }
        rows.iter_mut().for_each(|(_, window)| window.loads.sort_by_key(|&(offset, _)| offset));
        let slides = |window: &Window| {
            let width = window.loads[window.loads.len() - 1].0 - window.loads[0].0;
            window.kind.bytes() >= 4 && (2..=lanes.count).contains(&width)
        };
        rows.into_iter().map(|(_, window)| window).filter(slides).collect()
    }

    /// The whole vectors of the loop `header`, from `start` up to `end`.
    pub(crate) fn whole_vector_loop(&self, b: Builder, header: &Ast, lanes: Lanes, [start, end]: [Value; 2]) {
        let body = header.children()[0];
        let at = |counter| Self { lanes: Some(lanes), ..self.counting(header, counter) };
        let (windows, count) = (self.windows(body, lanes), lanes.count);
        let shifted =
            |b, vectors, by: i64| Lanes::shuffle(b, vectors, (count - by..2 * count - by).map(|at| at as usize));
        let emit = |b: Builder| {
            let before = |Window { loads, kind }: &Window| {
                let first = at(start).read(b, &loads[0].1, *kind, None);
                shifted(b, [first; 2], count - (loads[loads.len() - 1].0 - loads[0].0))
            };
            let carried: Vec<_> = windows.iter().map(before).collect();
            b.repeat([start, end, b.int(count)], &carried, |b, counter, carried| {
                let (inner, mut slid) = (at(counter), IndexMap::new());
                let slide = |(Window { loads, kind }, old): (&Window, Value)| {
                    let (last, site) = &loads[loads.len() - 1];
                    let new = inner.read(b, site, *kind, None);
                    for (offset, site) in loads {
                        slid.insert(
                            (site.array.clone(), site.subscripts.into()),
                            shifted(b, [old, new], last - offset),
                        );
                    }
                    new
                };
                let next = windows.iter().zip(carried).map(slide).collect();
                Self { slid: Rc::new(slid), ..inner }.emit(b, body);
                next
            });
        };
        if windows.is_empty() { emit(b) } else { b.when(b.compare(Predicate::Lt, start, end), emit) }
    }
}
