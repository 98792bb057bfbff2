//! How many steps a launch takes, and the tile and the rings of planes that a block needs for them.

use super::Stencil;
use crate::rewrite::shared_by;
use crate::{SECTOR_BYTES, SHARED_BYTES};
use hedra_isl::Set;
use hedra_poly::Loop;
use indexmap::IndexMap;

/// The planes that a block owns. More would repeat less work, and leave fewer blocks.
const OWNED_PLANES: i64 = 32;
/// The most warps in a block over three dimensions.
const MOST_ROWS: i64 = 20;

/// One dimension of a block's tile.
pub struct Side {
    /// The points that the block works on at once, and those whose results it keeps.
    pub at_once: i64,
    pub owned: i64,
    /// The place of the first of those.
    pub margin: i64,
    /// What one step reads below and above.
    pub reach: [i64; 2],
}

/// The part of a field that is in shared memory.
pub struct Ring {
    /// The lags at which a plane comes in, and at which it has its last value.
    pub enters: i64,
    pub leaves: i64,
    pub sizes: Vec<i64>,
}

pub struct Shape {
    pub steps: i64,
    pub sides: Vec<Side>,
    /// How many planes each stage runs behind the start of its step; the last is the whole step's.
    pub lags: Vec<i64>,
    pub rings: IndexMap<String, Ring>,
}

impl Shape {
    /// As many steps as fit. Fields that are only read are left in global memory if that takes more.
    pub fn best(stencil: &Stencil, most: Option<i64>, assumed: &Set) -> Option<Self> {
        let most = most.unwrap_or([32, 4, 2][stencil.grid.rank() - 1]);
        let shapes = (1..=most).rev().flat_map(|steps| [true, false].map(|inputs| (steps, inputs)));
        shapes.filter_map(|(steps, inputs)| Self::new(stencil, steps, inputs)).find(|shape| {
            let halo = |at: usize| shape.steps * shape.sides[at].reach[0].max(shape.sides[at].reach[1]);
            assumed.is_subset(&stencil.grid.holding(halo))
        })
    }

    /// `None` if the fields do not fit, or if over half of the work would be repeated.
    fn new(stencil: &Stencil, steps: i64, with_inputs: bool) -> Option<Self> {
        let (stages, rank) = (&stencil.stages, stencil.grid.rank());
        let reach = |at: usize| [0, 1].map(|end| stages.iter().map(|stage| stage.reach[at][end]).sum::<i64>());
        // A stage waits for the planes that it reads above, and for the stage before to have read those below.
        let waits = stages.iter().zip(stages.iter().cycle().skip(stages.len() - 1));
        let waits = waits.map(|(stage, before)| stage.reach[0][1].max(before.reach[0][0]) * i64::from(rank > 1));
        let lags: Vec<_> = waits.scan(0, |lag, wait| Some(*lag + wait).inspect(|&sum| *lag = sum)).collect();
        let last_step = (steps - 1) * lags.last()?;

        let (mut rings, mut element_bytes) = (IndexMap::new(), Vec::new());
        for (name, field) in stencil.fields.iter().filter(|(_, field)| with_inputs || !field.is_input()) {
            let enters = field.planes.iter().map(|(&stage, [_, above])| lags[stage] - above).min()?;
            let used = field.planes.iter().map(|(&stage, [below, _])| last_step + lags[stage] + below).max()?;
            let leaves = last_step + lags[field.last_writer.unwrap_or(0)];
            rings.insert(name.clone(), Ring { enters, leaves, sizes: vec![used - enters + 1] });
            element_bytes.push(field.element.bytes());
        }
        let longest = rings.values().map(|ring| ring.sizes[0]).max()?;
        // Rows are cheap, so several run at once, in a ring that wraps by a mask.
        let rows = ((longest + 2) as u64).next_power_of_two() as i64;
        for ring in rings.values_mut() {
            ring.sizes = [vec![], vec![rows], vec![ring.sizes[0]]][rank - 1].clone();
        }
        let bytes = rings.values().zip(&element_bytes).map(|(ring, bytes)| ring.sizes.first().unwrap_or(&1) * bytes);
        let room = SHARED_BYTES / bytes.sum::<i64>();
        let at_once = match rank {
            1 => vec![room.min(512) / 256 * 256],
            2 => vec![(rows - longest + 1).min(8), room.min(256) / 32 * 32],
            _ => vec![1, (room / 32).min(32), 32],
        };
        rings.values_mut().for_each(|ring| ring.sizes.extend(&at_once[usize::from(rank > 1)..]));

        // A warp's row of small elements spans few sectors, so it must start where one does.
        let sector = SECTOR_BYTES / element_bytes.iter().min()?;
        let (start, multiple) = if rank < 3 && sector > 4 { (sector, sector) } else { (1, 4) };
        let side = |(at, &at_once): (usize, &i64)| {
            let (reach, [start, multiple]) = (reach(at), if at == rank - 1 { [start, multiple] } else { [1, 1] });
            let margin = (steps * reach[0] + start - 1) / start * start;
            let inside = (at_once - margin - steps * reach[1]).max(0) / multiple * multiple;
            Side { at_once, owned: if at == 0 && rank > 1 { OWNED_PLANES } else { inside }, margin, reach }
        };
        let sides: Vec<_> = at_once.iter().enumerate().map(side).collect();
        // The halo shrinks to nothing, so the average sweep has half of it.
        let [owned, swept] = [0, steps].map(|steps| {
            sides.iter().map(|side| 2 * side.owned + steps * side.reach.iter().sum::<i64>()).product::<i64>()
        });
        let passes = stages.iter().filter(|stage| stage.reach.iter().any(|&ends| ends != [0, 0])).count() as i64;
        (owned > 0 && 2 * owned >= swept && steps * passes >= 2).then_some(Self { steps, sides, lags, rings })
    }

    /// The loops over the places that a block works on at once.
    pub fn loops(&self) -> Vec<Loop> {
        // In three dimensions, each further row for a thread would cost it many registers.
        let threads = match &self.sides[..] {
            [_, rows, _] if rows.at_once > MOST_ROWS => vec![1, (rows.at_once + 1) / 2, 32],
            [_, _, _] => vec![1, MOST_ROWS, 32],
            [_, _] => vec![1, 256],
            _ => vec![256],
        };
        self.sides.iter().zip(threads).map(|(side, most)| shared_by(most.min(side.at_once), side.at_once)).collect()
    }
}
