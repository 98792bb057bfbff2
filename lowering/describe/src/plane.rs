//! A square window on a plane through one instance of a nest, and the statement instances in it.

use crate::{Placed, line_of};
use hedra_isl::{Dim, Expr, Map, Operator, PwAff, Set};
use hedra_poly::{Role, Scop};
use indexmap::IndexMap;

/// The parameters that stand for the counters on the axes.
const AXIS_NAMES: [&str; 2] = ["__first", "__second"];

pub struct Plane {
    /// The source loops that run down and across, or the one that runs across.
    pub axes: Vec<usize>,
    /// Their least values.
    pub corner: Vec<i64>,
    pub sizes: IndexMap<String, i64>,
    /// The value of each other loop.
    pub fixed: Vec<(usize, i64)>,
    /// The points of the plane.
    points: Set,
    width: i64,
}

/// An array and subscripts.
type Element = (String, Vec<i64>);

pub struct Instance {
    pub column: i64,
    pub row: i64,
    pub line: usize,
    pub tile: Vec<i64>,
    pub reads: Vec<Element>,
    pub writes: Vec<Element>,
    order: Vec<i64>,
}

/// The greatest value of `function` in `set` that is at most `wanted`, or else the least.
fn nearest(set: &Set, function: &PwAff, wanted: i64) -> Option<i64> {
    let below = set.intersect(&function.le_set(&set.constant(wanted)));
    function.intersect_domain(&below).bounds().1.or_else(|| function.intersect_domain(set).bounds().0)
}

impl Plane {
    /// Sets each size as near to `width` as it can be, and each other loop to the middle of the window.
    pub fn through(scop: &Scop, drawn: &[&Placed], axes: Vec<usize>, width: i64) -> Option<Self> {
        let domains = drawn.iter().map(|it| it.statement.domain.named("S"));
        let mut points = domains.reduce(|all, some| all.union(&some))?.intersect_params(&scop.assumed);
        let bounds_loops = points.gist_params(&scop.assumed).drop_unused_params().parameter_names();
        let mut sizes = IndexMap::new();
        let pin = |points: &mut Set, function: PwAff, wanted| {
            let value = nearest(points, &function, wanted)?;
            *points = points.intersect(&function.eq_set(&points.constant(value)));
            Some(value)
        };
        let mut names = points.parameter_names();
        names.sort_by_key(|name| !bounds_loops.contains(name));
        for name in names {
            let function = PwAff::parameter(&name).on(&points);
            // A parameter that only ever bounds loops from below leaves the most iterations at 0.
            let is_start = (0..points.rank()).any(|level| starts(&points, level, &name));
            sizes.insert(name, pin(&mut points, function, if is_start { 0 } else { width })?);
        }
        let least = |points: &Set, level| points.coordinate(level).intersect_domain(points).bounds().0;
        let mut fixed = Vec::new();
        for level in (0..points.rank()).filter(|level| !axes.contains(level)) {
            let (counter, middle) = (points.coordinate(level), least(&points, level)?.saturating_add(width / 2));
            fixed.push((level, pin(&mut points, counter, middle)?));
        }
        let corner = axes.iter().map(|&level| least(&points, level)).collect::<Option<_>>()?;
        Some(Self { axes, corner, sizes, fixed, points, width })
    }

    /// Every `step`th instance on each axis, in the program's order. Tiles smaller than `least_tile` are ignored.
    pub fn sample(&self, drawn: &[&Placed], step: i64, least_tile: i64) -> Vec<Instance> {
        let mut instances: Vec<_> = drawn.iter().flat_map(|it| self.sample_one(it, step, least_tile)).collect();
        instances.sort_by(|a, b| a.order.cmp(&b.order));
        instances
    }

    fn sample_one(&self, Placed { loops, statement }: &Placed, step: i64, least_tile: i64) -> Vec<Instance> {
        let on_axis = |point: Set, (&level, name)| {
            point.intersect(&point.coordinate(level).eq_set(&PwAff::parameter(name).on(&point)))
        };
        let in_plane = statement.domain.intersect(&self.points.named(&statement.name()));
        let point = self.axes.iter().zip(AXIS_NAMES).fold(in_plane, on_axis);
        let Some(order) = statement.order.as_ref().filter(|_| !point.is_empty()) else { return Vec::new() };
        let context = point.params().coalesce();
        let outputs = |map: &Map| -> Vec<Expr> {
            let image = point.apply(map);
            (0..image.rank()).map(|at| Expr::of_function(&image.dim_min(at), &context)).collect()
        };
        let tiles = loops.iter().zip(&statement.time);
        let tiles =
            tiles.filter(|(band, _)| band.role != Role::Vector && band.tile.is_some_and(|size| size >= least_tile));
        let tile = outputs(&Map::from_outputs(&statement.domain, tiles.map(|(_, time)| time)));
        let (inside, order) = (Expr::of_set(&context, &context.universe()), outputs(order));
        let mut accesses = Vec::new();
        for touch in statement.touches().into_iter().filter(|_| least_tile == 0) {
            let element = touch.access.original();
            if point.is_subset(&element.domain()) {
                accesses.push((touch.writes, element.name(Dim::Out).unwrap_or_default(), outputs(element)));
            }
        }

        let (count, mut values, mut instances) = (self.width / step, self.sizes.clone(), Vec::new());
        let rows = if self.axes.len() == 1 { 1 } else { count };
        for (row, column) in (0..rows).flat_map(|row| (0..count).map(move |column| (row, column))) {
            let offsets = &[row, column][2 - self.axes.len()..];
            for ((name, first), offset) in AXIS_NAMES.iter().zip(&self.corner).zip(offsets) {
                values.insert(name.to_string(), first.wrapping_add(offset * step));
            }
            let all = |outputs: &[Expr]| outputs.iter().map(|output| evaluate(output, &values)).collect::<Vec<_>>();
            let elements = |wanted| {
                let accesses = accesses.iter().filter(|(writes, ..)| *writes == wanted);
                accesses.map(|(_, array, subscripts)| (array.clone(), all(subscripts))).collect()
            };
            instances.extend((evaluate(&inside, &values) != 0).then(|| Instance {
                column,
                row,
                line: line_of(statement),
                tile: all(&tile),
                reads: elements(false),
                writes: elements(true),
                order: all(&order),
            }));
        }
        instances
    }
}

/// Whether the parameter `name` moves the start of a loop and not its end.
fn starts(points: &Set, level: usize, name: &str) -> bool {
    let depends = |end: PwAff| {
        end.gist(&points.params()).drop_unused_params().domain().parameter_names().iter().any(|it| it == name)
    };
    depends(points.dim_min(level)) && !depends(points.dim_max(level))
}

fn evaluate(expr: &Expr, values: &IndexMap<String, i64>) -> i64 {
    let (operator, operands) = match expr {
        Expr::Int(value) => return *value,
        Expr::Parameter(name) => return values.get(name).copied().unwrap_or(0),
        Expr::Counter(_) => unreachable!("these are functions of parameters alone"),
        Expr::Op(operator, operands) => (operator, operands),
    };
    let operands: Vec<_> = operands.iter().map(|operand| evaluate(operand, values)).collect();
    let combine = |a: i64, b: i64| match operator {
        Operator::And => (a != 0 && b != 0).into(),
        Operator::Or => (a != 0 || b != 0).into(),
        Operator::Max => a.max(b),
        Operator::Min => a.min(b),
        Operator::Add => a.wrapping_add(b),
        Operator::Sub => a.wrapping_sub(b),
        Operator::Mul => a.wrapping_mul(b),
        Operator::Div | Operator::FloorDiv => a.div_euclid(b),
        Operator::Rem => a % b,
        Operator::Eq => (a == b).into(),
        Operator::Le => (a <= b).into(),
        Operator::Lt => (a < b).into(),
        Operator::Ge => (a >= b).into(),
        Operator::Gt => (a > b).into(),
        Operator::Neg | Operator::Select => unreachable!("these do not take two operands"),
    };
    match operator {
        Operator::Neg => operands[0].wrapping_neg(),
        Operator::Select => operands[if operands[0] != 0 { 1 } else { 2 }],
        _ => operands.into_iter().reduce(combine).unwrap_or(0),
    }
}
