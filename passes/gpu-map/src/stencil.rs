//! Recognises a time loop whose sweeps each update elements from their near neighbours.

mod grid;
mod isolate;
mod periods;
mod shape;
mod sweep;

pub use periods::ASSUME_PERIODS;
pub(crate) use {grid::Grid, isolate::Isolated, shape::Shape, sweep::Sweep};

use crate::levels::stages;
use hedra_deps::span;
use hedra_isl::{Dim, Map, Set};
use hedra_poly::{Node, Scalar};
use indexmap::{IndexMap, IndexSet};

/// Sweeps that do not depend on each other within a step.
pub(crate) struct Stage {
    pub sweeps: Vec<Sweep>,
    /// For each dimension, how far they read below and above their point.
    pub reach: Vec<[i64; 2]>,
}

/// An array that the loop writes, or that it reads at no greater distances than those.
pub(crate) struct Field {
    pub element: Scalar,
    /// { [step] -> point that it may write }
    pub written: Map,
    /// Whether each of those points is written in some step whatever the data.
    pub is_overwritten: bool,
    /// { [step] -> point that it reads before it writes it }
    inputs: Map,
    /// For each stage that accesses it, how many planes below and above.
    planes: IndexMap<usize, [i64; 2]>,
    last_writer: Option<usize>,
}

pub(crate) struct Stencil {
    pub grid: Grid,
    pub stages: Vec<Stage>,
    pub fields: IndexMap<String, Field>,
}

impl Stencil {
    pub fn find(Isolated { time, arrays, assumed, .. }: &Isolated) -> Option<Self> {
        let all = time.statements();
        span(all[0], 0, &all[0].time[0], assumed).is_none_or(|steps| steps >= 4).then_some(())?;
        let (grid, steps) = (Grid::find(&all, arrays, assumed)?, sweep::steps(&all, assumed));
        let statements = sweep::statements(time, assumed)?;
        let sweeps = statements.iter().map(|statement| Sweep::of(statement, &steps, &grid, assumed));
        let sweeps: Vec<_> = sweeps.collect::<Option<_>>()?;

        let nodes: Vec<_> = statements.into_iter().map(Node::Statement).collect();
        let parts: Vec<_> = nodes.iter().map(std::slice::from_ref).collect();
        let mut staged = IndexMap::<_, Vec<Sweep>>::new();
        for (stage, sweep) in stages(&parts, 1, assumed).into_iter().zip(sweeps) {
            let stage = staged.entry(stage).or_default();
            if !stage.iter_mut().any(|other| other.absorbs(&sweep)) {
                stage.push(sweep);
            }
        }
        staged.sort_keys();
        let stages: Vec<_> = staged.into_values().map(|sweeps| Stage::of(sweeps, &grid)).collect();
        let sweeps = stages.iter().flat_map(|stage| &stage.sweeps);
        let names: IndexSet<_> = sweeps.flat_map(Sweep::reaches).map(|(name, _)| name).collect();
        let field = |name: &String| Some((name.clone(), Field::of(name, arrays[name].element, &stages, &grid)?));
        let names = grid.written.union(&names);
        let fields: IndexMap<_, _> = names.filter_map(field).collect();
        grid.written.iter().all(|name| fields.contains_key(name)).then_some(Self { grid, stages, fields })
    }
}

impl Stage {
    fn of(sweeps: Vec<Sweep>, grid: &Grid) -> Self {
        let mut reach = vec![[0, 0]; grid.rank()];
        for (_, ends) in sweeps.iter().flat_map(Sweep::reaches).filter(|(name, _)| grid.written.contains(name)) {
            reach.iter_mut().flatten().zip(ends.as_flattened()).for_each(|(most, &end)| *most = end.max(*most));
        }
        Self { sweeps, reach }
    }
}

impl Field {
    pub fn is_input(&self) -> bool {
        self.last_writer.is_none()
    }

    /// The points that some run of steps reads before it writes them. `run_of` is { [step] -> [run] }.
    pub fn live(&self, run_of: &Map) -> Set {
        let earlier = run_of.meets(run_of).order_lt(Dim::Out, 0, Dim::In, 0);
        self.inputs.subtract(&earlier.then(&self.written)).range().without_needless_divs().coalesce()
    }

    fn of(name: &str, element: Scalar, stages: &[Stage], grid: &Grid) -> Option<Self> {
        let nothing = Set::new("{ [step] }").to_all(&grid.elements(name).domain().empty());
        let (inputs, written) = (nothing.clone(), nothing);
        let mut field =
            Self { element, inputs, written, is_overwritten: true, planes: IndexMap::new(), last_writer: None };
        let (mut sure, mut surely_written) = (field.inputs.range(), field.inputs.range());
        for (number, stage) in stages.iter().enumerate() {
            for sweep in &stage.sweeps {
                for touch in sweep.statement.touches().into_iter().filter(|touch| touch.array == name) {
                    let touched = sweep.touched(touch.position, grid)?.named(Dim::Out, name);
                    if !touch.writes || touch.conditional {
                        field.inputs = plain(&field.inputs.union(&touched.subtract(&field.written)));
                    }
                    if touch.writes {
                        (field.written, field.last_writer) = (plain(&field.written.union(&touched)), Some(number));
                    }
                    for (points, counts) in [(&mut sure, true), (&mut surely_written, touch.writes)] {
                        if counts && !touch.conditional {
                            *points = points.union(&touched.range()).coalesce();
                        }
                    }
                }
                for (_, ends) in sweep.reaches().filter(|(array, _)| array == name) {
                    let mut pairs = ends.as_flattened().iter().zip(stage.reach.as_flattened());
                    pairs.all(|(end, most)| end <= most).then_some(())?;
                    let planes = field.planes.entry(number).or_insert(ends[0]);
                    *planes = [0, 1].map(|end| planes[end].max(ends[0][end]));
                }
            }
        }
        field.is_overwritten = field.written.range().is_subset(&surely_written);
        // Loading an element that only data leads to could fault.
        Some(field).filter(|field| !field.planes.is_empty() && field.inputs.range().is_subset(&sure))
    }
}

fn plain(relation: &Map) -> Map {
    relation.wrap().without_needless_divs().coalesce().unwrap()
}
