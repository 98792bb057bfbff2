//! Covers the elements that a block accesses with a few boxes of constant size, and lays those out in one buffer.

use super::uses::Use;
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::Scalar;

const BANKS: i64 = 32;
const MOST_WINDOWS: usize = 4;

/// A box that moves with the loops of the scope.
#[derive(Clone)]
pub struct Window {
    /// { [values of the scope's loops] -> element that it must hold }
    elements: Map,
    /// For each dimension, the first subscript and the number of them.
    pub sides: Vec<(PwAff, i64)>,
}

pub struct Boxes {
    pub windows: Vec<Window>,
    /// The elements from one row of each window to the next.
    pitches: Vec<i64>,
}

/// The windows that a use goes through, each with its instances. None if it stays in global memory.
pub type Parts = Vec<(usize, Set)>;

impl Window {
    pub fn around(elements: &Map) -> Option<Self> {
        let sides = elements.remove_divs().coalesce().fixed_box()?;
        Some(Self { elements: elements.clone(), sides }).filter(|window| window.volume(0) < 1 << 16)
    }

    /// With each row longer by `padding`.
    fn volume(&self, padding: i64) -> i64 {
        let paddings = std::iter::once(padding).chain(std::iter::repeat(0));
        self.sides.iter().rev().zip(paddings).fold(1, |all: i64, ((_, size), more)| all.saturating_mul(size + more))
    }

    fn width(&self) -> i64 {
        self.sides.last().map_or(1, |&(_, size)| size)
    }

    /// How far from the first corner `located` is, which is { instance -> [values of the scope's loops, element] }.
    pub fn offsets(&self, located: &Map) -> Vec<PwAff> {
        let scope = self.elements.dim(Dim::In);
        let counters = located.project_out(Dim::Out, scope, self.sides.len());
        let subscripts = located.outputs().into_iter().skip(scope);
        subscripts.zip(&self.sides).map(|(subscript, (origin, _))| subscript.sub(&origin.after(&counters))).collect()
    }

    /// Those of `instances` that `located` puts inside.
    fn holds(&self, located: &Map, instances: &Set) -> Set {
        let within = |all: Set, (offset, (_, size)): (PwAff, &(PwAff, i64))| {
            all.intersect(&offset.nonneg_set()).intersect(&offset.neg().offset(size - 1).nonneg_set())
        };
        self.offsets(located).into_iter().zip(&self.sides).fold(instances.clone(), within)
    }
}

/// Puts each piece of a footprint in a window, and returns which. `None` if one has no box worth loading.
fn place(windows: &mut Vec<Window>, footprint: &Map, fits: impl Fn(&[Window]) -> bool) -> Option<Vec<usize>> {
    let (mut all, mut taken) = (windows.clone(), Vec::new());
    let pieces = || footprint.wrap().pieces().iter().map(|piece| Window::around(&piece.unwrap())).collect();
    for own in Window::around(footprint).map(|whole| vec![whole]).or_else(pieces)? {
        let joined = |(at, other): (usize, &Window)| {
            let both = Window::around(&other.elements.union(&own.elements))?;
            (both.volume(0) <= other.volume(0) + own.volume(0)).then_some((at, both))
        };
        let (at, window) = all.iter().enumerate().find_map(joined).unwrap_or((all.len(), own));
        all.splice(at..all.len().min(at + 1), [window]);
        taken.push(at);
    }
    fits(&all).then(|| *windows = all).map(|()| taken)
}

impl Boxes {
    /// Boxes of at most `room` bytes for the uses that gain, and the parts of every use.
    pub fn around(uses: &[Use], kind: Scalar, room: i64) -> Option<(Self, Vec<Parts>)> {
        let fits = |all: &[Window]| {
            all.len() <= MOST_WINDOWS
                && all.iter().map(|window| window.volume(1)).sum::<i64>() * kind.bytes() + 16 <= room
        };
        // A column would be loaded no better than it is read.
        let is_wide = |window: &Window| window.width() > 1;
        let stores = uses.iter().filter(|each| each.writes).map(|each| each.footprint.clone());
        let written = stores.reduce(|all, some| all.union(&some)).map(|all| all.coalesce());
        let is_tied = |each: &Use| written.as_ref().is_some_and(|written| !written.is_disjoint(&each.footprint));
        let tied: Vec<_> = uses.iter().map(is_tied).collect();

        // An element that is written lives in the first window that has a place for it.
        let with_stores = || {
            let mut windows = Vec::new();
            for store in uses.iter().filter(|each| each.writes) {
                place(&mut windows, &store.footprint, fits)?;
            }
            let first: Vec<_> = windows.iter().any(is_wide).then(|| (0..windows.len()).collect())?;
            let each = |(each, &tied): (&Use, &bool)| match tied {
                true => place(&mut windows, &each.footprint, fits).map(|taken| Some([&first[..], &taken].concat())),
                false => Some(None),
            };
            let chosen: Vec<_> = uses.iter().zip(&tied).map(each).collect::<Option<_>>()?;
            Some((windows, chosen))
        };
        let gains = uses.iter().zip(&tied).any(|(each, &tied)| tied && each.gains);
        let (mut windows, mut chosen) =
            gains.then(with_stores).flatten().unwrap_or((Vec::new(), vec![None; uses.len()]));
        for (at, each) in uses.iter().enumerate().filter(|&(at, each)| each.gains && !tied[at]) {
            let known = windows.len();
            chosen[at] = place(&mut windows, &each.footprint, |all| fits(all) && all[known..].iter().all(is_wide));
        }
        (!windows.is_empty()).then_some(())?;

        let parts = |(each, taken): (&Use, Option<Vec<usize>>)| {
            let (mut left, mut parts) = (each.located.domain(), Vec::new());
            for at in taken.unwrap_or_default() {
                let inside = windows[at].holds(&each.located, &left).coalesce();
                if left.is_subset(&inside) {
                    parts.push((at, left));
                    break;
                }
                left = left.subtract(&inside).coalesce();
                parts.extend((!inside.is_empty()).then_some((at, inside)));
            }
            parts
        };
        let parts: Vec<Parts> = uses.iter().zip(chosen).map(parts).collect();
        let pitch = |(at, window): (usize, &Window)| {
            let users = uses.iter().zip(&parts).filter(|(_, parts)| parts.iter().any(|&(own, _)| own == at));
            let steps: Vec<_> = users.map(|(each, _)| each.across.as_deref().unwrap_or(&[1, 0])).collect();
            let conflicts = |pitch: &i64| steps.iter().map(|step| conflicts(step, *pitch, kind)).sum::<i64>();
            [window.width(), window.width() + 1].into_iter().min_by_key(conflicts).unwrap_or_default()
        };
        let pitches = windows.iter().enumerate().map(pitch).collect();
        Some((Self { windows, pitches }, parts))
    }

    fn start(&self, window: usize) -> i64 {
        let earlier = self.windows[..window].iter().zip(&self.pitches);
        earlier.map(|(window, pitch)| window.volume(pitch - window.width())).sum()
    }

    pub fn elements(&self) -> i64 {
        self.start(self.windows.len())
    }

    /// { instance -> place in the buffer }, for an element that `located` puts in a window.
    pub fn slot(&self, window: usize, located: &Map) -> Map {
        let own = &self.windows[window];
        let sizes = own.sides[..own.sides.len() - 1].iter().map(|&(_, size)| size).chain([self.pitches[window]]);
        let digits = own.offsets(located).into_iter().zip(sizes);
        let (place, _) =
            digits.reduce(|(all, _), (digit, size)| (all.scale(size).add(&digit), size)).expect("not a scalar");
        place.offset(self.start(window)).to_map()
    }
}

/// How many threads meet in one bank, if each is `step` from the one before.
fn conflicts(step: &[i64], pitch: i64, kind: Scalar) -> i64 {
    let [.., down, across] = *step else { return 1 };
    let apart = down * pitch + across;
    if apart == 0 { 1 } else { (1 << apart.trailing_zeros().min(5)).min(BANKS * 4 / kind.bytes().max(4)) }
}
