//! The nests in which a block's threads copy some elements, along their rows.

use super::boxes::Window;
use crate::nest::Nest;
use crate::region::{MOST_CONSTRAINTS, at_each, with_box};
use hedra_bridge::Location;
use hedra_gpu_map::{AXES, SECTOR_BYTES, fill_together};
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Instruction, Node, Operand, Operation, Predicate, Role, Scalar};

/// The elements that a thread holds in registers on their way.
const MOST_AT_ONCE: i64 = 64;

/// Instances [values of the scope's loops, place in the box around the elements].
pub struct Places {
    /// { instance -> [values of the scope's loops, element] }
    pub located: Map,
    wanted: Set,
    /// The sides of each piece of that, if they are too many to generate loops for.
    ragged: Option<Vec<Vec<PwAff>>>,
    sizes: Vec<i64>,
}

impl Places {
    /// `elements` is { [values of the scope's loops] -> element }. Rows start where sectors do, if a constant says where or
    /// their elements are narrow.
    pub fn of(elements: &Map, kind: Scalar, name: &str) -> Option<Self> {
        let (elements, scope) = (elements.detect_equalities().coalesce(), elements.dim(Dim::In));
        let mut sides = Window::around(&elements)?.sides;
        let (origin, size) = sides.last_mut()?;
        let sector = SECTOR_BYTES / kind.bytes();
        if let Some(past) = origin.modulo(sector).as_constant().filter(|_| *size > 1) {
            (*origin, *size) = (origin.offset(-past), *size + past);
        } else if kind.bytes() < 4 && *size > 2 * sector {
            (*origin, *size) = (origin.floor_div(sector).scale(sector), *size + sector);
        }
        let varying: Vec<_> = (0..sides.len()).filter(|&at| sides[at].1 > 1 || at + 1 == sides.len()).collect();
        let all = elements.domain().universe().add_dims(Dim::Out, varying.len()).named(name);
        let mut outputs: Vec<_> = (0..scope).map(|at| all.coordinate(at)).collect();
        let counters = Map::from_outputs(&all, &outputs);
        outputs.extend(sides.iter().map(|(origin, _)| origin.after(&counters)));
        for (place, &at) in (scope..).zip(&varying) {
            outputs[scope + at] = outputs[scope + at].add(&all.coordinate(place));
        }
        let located = Map::from_outputs(&all, &outputs);
        let wanted = located.intersect_range(&elements.wrap().flatten()).domain().coalesce();
        let wanted = Some(wanted.hull()).filter(|hull| hull.is_subset(&wanted)).unwrap_or(wanted);
        (varying.len() <= AXES).then(|| Self {
            located,
            ragged: ragged_edges(&wanted, scope),
            wanted,
            sizes: varying.iter().map(|&at| sides[at].1).collect(),
        })
    }

    pub fn is_ragged(&self) -> bool {
        self.ragged.is_some()
    }

    /// Runs `copy`, a load and a store, for each element. `anywhere` holds the values of the scope's loops.
    pub fn nests(&self, copy: Vec<Instruction>, anywhere: &Set, threads: i64, location: Location) -> Option<Vec<Nest>> {
        let (scope, name) = (anywhere.rank(), self.wanted.name()?);
        let nest = |places: Set, body| {
            let mut statement = at_each(places, body, location);
            statement.time.truncate(scope);
            let order: Vec<_> = self.sizes.iter().copied().enumerate().collect();
            let (mut nest, mut copies) = (Nest::of(&Node::Loop(fill_together(statement, &order, threads, 1)))?, 1);
            for inner in nest.loops.iter_mut().rev().filter(|inner| inner.role == Role::Vector) {
                copies *= inner.extent?;
                inner.role = if copies > MOST_AT_ONCE { Role::Sequential } else { inner.role };
            }
            Some(nest)
        };
        let Some(pieces) = &self.ragged else { return Some(vec![nest(self.wanted.clone(), copy)?]) };

        // Away from the domain's sides, every tile has the same shape.
        let boxes = |tiles: &Set| with_box(tiles, self.sizes.iter().copied()).named(&name);
        let (all, mut inside) = (boxes(&anywhere.universe()), anywhere.clone());
        let mut shape = all.empty();
        for sides in pieces {
            let moves =
                |side: &&PwAff| side.involves_dims(Dim::In, 0, scope) || side.drop_unused_params().dim(Dim::Param) > 0;
            let (moving, fixed): (Vec<_>, Vec<_>) = sides.iter().partition(moves);
            let own = fixed.into_iter().fold(all.clone(), |all, side| all.intersect(&side.nonneg_set()));
            for side in moving {
                let cut = own.subtract(&side.nonneg_set()).project_out(Dim::Out, scope, self.sizes.len()).remove_divs();
                inside = inside.subtract(&cut.hull());
            }
            shape = shape.union(&own);
        }
        let inside = inside.coalesce().remove_redundancies();
        let mut tested = nest(boxes(&anywhere.subtract(&inside).coalesce()), only_in(pieces, copy.clone()))?;
        // Copies of all those tests would not fit the registers.
        for inner in tested.loops.iter_mut().filter(|inner| inner.role == Role::Vector) {
            inner.role = Role::Sequential;
        }
        let both = [nest(shape.coalesce().intersect(&boxes(&inside)), copy)?, tested];
        Some(both.into_iter().filter(|nest| !nest.statement.domain.is_empty()).collect())
    }
}

fn ragged_edges(wanted: &Set, scope: usize) -> Option<Vec<Vec<PwAff>>> {
    let pieces = wanted.pieces();
    let sides: Vec<_> = pieces.iter().map(Set::sides).collect();
    let is_exact = |(piece, sides): (&Set, &Vec<PwAff>)| {
        sides.iter().fold(piece.universe(), |all, side| all.intersect(&side.nonneg_set())).is_subset(piece)
    };
    let cuts = sides.iter().flatten().filter(|side| side.involves_dims(Dim::In, scope, wanted.rank() - scope));
    (cuts.count() > MOST_CONSTRAINTS && pieces.iter().zip(&sides).all(is_exact)).then_some(sides)
}

/// `copy`, under the condition that no side of some piece is negative.
fn only_in(pieces: &[Vec<PwAff>], copy: Vec<Instruction>) -> Vec<Instruction> {
    let mut body = Vec::new();
    let mut push = |operation, operands: &[Operand], kind| {
        body.push(Instruction { operation, operands: operands.into(), kind });
        Operand::Local(body.len() - 1)
    };
    // Only the sign bits matter.
    let mut outside = push(Operation::Value(pieces[0][0].domain().constant(-1)), &[], Scalar::I64);
    let zero = push(Operation::Value(pieces[0][0].domain().constant(0)), &[], Scalar::I64);
    for sides in pieces {
        let beyond = sides.iter().fold(zero, |beyond, side| {
            let distance = push(Operation::Value(side.clone()), &[], Scalar::I64);
            push(Operation::pure("arith.ori"), &[beyond, distance], Scalar::I64)
        });
        outside = push(Operation::pure("arith.andi"), &[outside, beyond], Scalar::I64);
    }
    let compare = Operation::compare(Predicate::Ge);
    let (inside, mut value) = (push(compare, &[outside, zero], Scalar::BOOL), None);
    for step in copy {
        value = Some(push(step.operation, &Vec::from_iter(value.into_iter().chain([inside])), step.kind));
    }
    body
}
