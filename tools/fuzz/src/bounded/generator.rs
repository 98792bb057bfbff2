//! The generator's state: the loops in scope, and the array elements that they may access.

use super::calls::{TripCount, Workload};
use super::signature::{ARRAY_NAMES, ElementType, Extent, Signature, Usage};
use super::{BoundedProgram, c_family, fortran};
use crate::random::{choose, create_rng};
use crate::settings::{Language, Settings};
use crate::tree::create_block;
use fastrand::Rng;

pub const INDUCTION_VARIABLES: [&str; 4] = ["i", "j", "k", "l"];
/// Compile time grows with the number of accesses.
const MAX_ACCESS_COUNT: usize = 9;

/// The part of its extent that a loop visits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopRange {
    Full,
    /// All but the first and the last index, so a subscript may add 1 or -1.
    Interior,
    Downward,
    Strided(u64),
    /// Up to and including this outer induction variable, which has the same extent.
    Triangle(&'static str),
    /// Within 1 of this outer induction variable, which has the same extent.
    Band(&'static str),
}

#[derive(Clone, Copy)]
pub struct Loop {
    pub variable: &'static str,
    pub extent: Extent,
    pub range: LoopRange,
    /// Whether this is a dimension of a Fortran array section, which has no induction variable.
    pub is_section: bool,
}

#[derive(Clone, Copy)]
pub struct Subscript {
    pub source: Loop,
    pub offset: i64,
}

#[derive(Clone)]
pub struct Access {
    pub array_index: usize,
    pub subscripts: Vec<Subscript>,
}

pub struct Generator {
    pub rng: Rng,
    pub signature: Signature,
    /// The loops in scope, outermost first.
    pub loops: Vec<Loop>,
    /// A timed program is called many times, so it feeds no output back undamped, and it has more conditions.
    pub is_timed: bool,
    /// The trip counts of the loops around each statement.
    statement_domains: Vec<Vec<TripCount>>,
    access_count: usize,
}

pub fn generate_program(seed: u64, settings: &Settings) -> BoundedProgram {
    let mut rng = create_rng(seed);
    let signature = Signature::generate(&mut rng, settings.campaign.language);
    loop {
        let mut generator = Generator {
            rng: rng.fork(),
            signature: signature.clone(),
            loops: Vec::new(),
            is_timed: settings.campaign.timing,
            statement_domains: Vec::new(),
            access_count: 0,
        };
        let body =
            create_block((0..choose(&mut rng, &[1, 1, 1, 2])).map(|_| generator.generate_nest()).collect::<Vec<_>>());
        let Generator { signature, statement_domains, access_count, .. } = generator;
        if signature.arrays.len() <= ARRAY_NAMES.len() && access_count <= MAX_ACCESS_COUNT {
            let calls = Workload { signature: &signature, statement_domains }.generate_calls(&mut rng, settings);
            let densities: &[_] = if settings.campaign.timing { &[1, 1, 20, 500, 1000] } else { &[50, 500, 900] };
            return BoundedProgram { seed, signature, body, calls, mask_density: choose(&mut rng, densities) };
        }
    }
}

/// Returns `base + offset` as source text.
pub fn format_offset(base: impl ToString, offset: i64) -> String {
    match offset {
        0 => base.to_string(),
        1.. => format!("{} + {offset}", base.to_string()),
        _ => format!("{} - {}", base.to_string(), -offset),
    }
}

impl Generator {
    pub fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choose(&mut self.rng, choices)
    }

    pub fn draw_one_in(&mut self, period: u8) -> bool {
        self.rng.u8(..period) == 0
    }

    pub fn is_fortran(&self) -> bool {
        self.signature.language == Language::Fortran
    }

    pub fn is_integer(&self) -> bool {
        self.signature.element_type == ElementType::Int64
    }

    pub fn list_sections(&self) -> Vec<Loop> {
        self.loops.iter().copied().filter(|source| source.is_section).collect()
    }

    /// Counts a statement inside the loops in scope toward the program's workload.
    pub fn record_statement(&mut self) {
        let get_trip_count = |source: &Loop| match source.range {
            LoopRange::Band(_) => TripCount { extent: Extent::Constant(3), divisor: 1 },
            LoopRange::Strided(divisor) => TripCount { extent: source.extent, divisor },
            LoopRange::Triangle(_) => TripCount { extent: source.extent, divisor: 2 },
            _ => TripCount { extent: source.extent, divisor: 1 },
        };
        self.statement_domains.push(self.loops.iter().map(get_trip_count).collect());
    }

    /// Chooses the one or two loops that index an access. The result is a scalar or conforms to the sections in scope.
    pub fn choose_index_loops(&mut self) -> Vec<Loop> {
        let mut loops = self.loops.clone();
        if self.list_sections().len() == 2 {
            return self.list_sections();
        }
        let rank = if self.draw_one_in(4) { 1 } else { 2 };
        while loops.len() > rank {
            loops.remove(self.rng.usize(..loops.len()));
        }
        if self.draw_one_in(5) {
            loops.reverse();
        }
        loops
    }

    /// Returns an access to an array whose shape is the extents of `loops`. Adds such an array if necessary.
    pub fn generate_access(&mut self, usage: Usage, loops: &[Loop]) -> Access {
        let shape: Vec<_> = loops.iter().map(|source| source.extent).collect();
        let arrays = &self.signature.arrays;
        let matches: Vec<_> =
            (0..arrays.len()).filter(|&index| arrays[index].usage == usage && arrays[index].shape == shape).collect();
        let array_index = if matches.is_empty() || self.draw_one_in(2) {
            self.signature.arrays.push(self.signature.create_array(usage, shape));
            self.signature.arrays.len() - 1
        } else {
            self.choose(&matches)
        };
        Access { array_index, subscripts: loops.iter().map(|&source| Subscript { source, offset: 0 }).collect() }
    }

    /// Returns a neighbor of `access`, along the loops whose range allows it.
    pub fn shift_access(&mut self, access: &Access) -> Access {
        let mut shifted = access.clone();
        for subscript in shifted.subscripts.iter_mut().filter(|subscript| subscript.source.range == LoopRange::Interior)
        {
            subscript.offset = self.choose(&[-1, -1, 0, 0, 1]);
        }
        shifted
    }

    pub fn format_access(&mut self, access: &Access) -> String {
        self.access_count += 1;
        // A program with too many arrays is discarded.
        let name = ARRAY_NAMES[access.array_index % ARRAY_NAMES.len()];
        if self.is_fortran() {
            fortran::format_access(name, &access.subscripts, self.signature.lower_bound)
        } else {
            c_family::format_access(name, self.signature.arrays[access.array_index].layout, &access.subscripts)
        }
    }
}
