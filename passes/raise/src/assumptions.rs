//! Gathers what the model assumes into one set of parameters, and puts the model together.

use crate::facts::Need;
use crate::hoist::Hoister;
use crate::nest::{Kind, Nest, NodeId, Target};
use crate::{Raised, refuse};
use hedra_bridge::Op;
use hedra_isl::{Dim, PwAff, Set};
use hedra_poly::libm::Errno;
use hedra_poly::{Array, Declined, PARAMETER_LIMIT, Predicate, Scalar, Scop, Storage};
use indexmap::{IndexMap, IndexSet};

const MOST_PARAMETERS: usize = 32;
/// A size is assumed to be large enough for the deepest loops to run, if that takes no more than this.
const SMALL_SIZE: i64 = 8;
const USUAL_SIZE: i64 = 1 << 24;

/// The pieces of `domain` in which the most loops iterate. A rotated loop whose entry test precedes the nest also has a
/// piece with a single iteration, for the sizes that the test excludes.
fn remove_degenerate_pieces(domain: &Set) -> Set {
    if domain.piece_count() < 2 {
        return domain.clone();
    }
    let count_fixed_loops = |piece: &Set| {
        (0..piece.rank()).filter(|&level| piece.along(level).to_nothing().reverse().is_single_valued()).count()
    };
    let pieces: Vec<_> = domain.pieces().into_iter().map(|piece| (count_fixed_loops(&piece), piece)).collect();
    let min_count = pieces.iter().map(|&(count, _)| count).min();
    let full_pieces = pieces.iter().filter(|&&(count, _)| Some(count) == min_count);
    full_pieces.fold(domain.empty(), |union, (_, piece)| union.union(piece))
}

impl Nest {
    /// The loads taken to be fixed whose array the nest writes.
    pub fn overwritten_loads(&self) -> Vec<Option<Op>> {
        let overwrites = |address, scalar, node: &crate::nest::Node| match &node.kind {
            Kind::Store(Target::Memory { address: written, .. }) if node.scalar == scalar => {
                let apart =
                    written.sub(address).and_then(|distance| distance.as_constant()).is_some_and(|bytes| bytes != 0);
                !apart && self.base_of(written) == self.base_of(address)
            }
            _ => false,
        };
        let loads =
            self.facts.fixed_loads.iter().filter(|((address, _), _)| !self.has_swapped_fields(self.base_of(address)));
        let overwritten =
            loads.filter(|((address, scalar), _)| self.nodes.iter().any(|node| overwrites(address, *scalar, node)));
        let addresses: Vec<_> = overwritten.map(|((address, _), _)| address).collect();
        let is_overwritten = |node: &&crate::nest::Node| matches!(&node.kind, Kind::Load(Target::Memory { address, .. }) if addresses.contains(&address));
        self.nodes.iter().filter(is_overwritten).map(|node| node.source_op).collect()
    }

    pub fn finish(mut self) -> Raised<Scop> {
        self.location = self.b.location;
        self.check_errno()?;
        self.check_swaps()?;
        self.check_temporaries()?;
        let plan = self.plan_scans()?;
        let mut assumed = self.assume()?;
        let layout = self.lay_out(&mut assumed)?;
        if self.facts.parameters.len() > MOST_PARAMETERS {
            return refuse(
                self.location,
                Declined::TooLarge { what: "sizes and other parameters", limit: MOST_PARAMETERS },
            );
        }
        let (assumed, safe_loads) = self.assume_loads_run(assumed);
        let assumed = self.without_huge_bounds(assumed);
        let deepest = self.deepest_domains();
        if deepest.iter().all(|domain| domain.intersect_params(&assumed).is_empty()) {
            return refuse(
                self.location,
                if deepest.is_empty() { Declined::NothingToGain } else { Declined::ImpossibleAssumption },
            );
        }
        let groups = if self.labelled.is_used() {
            self.group_by_label(&assumed)
        } else {
            self.group_effects(&layout, &assumed)
        }?;
        let mut hoister = Hoister::new(&self, safe_loads);
        let mut parameters = hoister.parameters();
        let mut arrays = layout.declare(&mut hoister);
        for (number, ((address, _), (load, _))) in
            self.facts.fixed_loads.iter().filter(|((address, _), _)| !self.is_swapped(address)).enumerate()
        {
            let mut fixed = Array::allocated(Storage::Program, self.nodes[*load].scalar, Vec::new());
            fixed.base = Some(hoister.address_of(*load));
            fixed.record =
                self.base_of(address).filter(|&base| self.has_swapped_fields(Some(base))).map(|base| base as i64);
            arrays.insert(format!("S_fixed{number}"), fixed);
        }
        let body = groups.build(&self, &layout, &assumed, &mut hoister, &mut arrays);
        let mut assumed = assumed.aligned_with(&self.all_parameters());
        if plan.nodes().next().is_some() || !layout.reached.is_empty() || !self.facts.neighbours.is_empty() {
            assumed = crate::inspector::inspect(&mut hoister, &plan, &layout, &assumed, &mut parameters, &mut arrays);
        }
        let scop = Scop { arrays, body, ..Scop::create(self.b, hedra_poly::Target::Cpu, parameters, assumed) };
        Ok(self.with_labels(&groups, scop))
    }

    /// Threads may set errno in any order, so only one code may be possible.
    fn check_errno(&self) -> Raised<()> {
        let mut codes = IndexSet::new();
        for node in &self.nodes {
            codes.extend(match node.kind {
                Kind::DomainError => Some(Errno::Domain),
                Kind::Call { errno, .. } => Some(errno).filter(|&errno| errno != Errno::Never),
                _ => None,
            });
            if codes.len() > 1 || codes.contains(&Errno::Either) {
                return refuse(node.location, Declined::MixedErrnoCodes);
            }
        }
        Ok(())
    }

    fn all_parameters(&self) -> Set {
        let names: Vec<_> = self.facts.parameters.keys().cloned().collect();
        Set::new(format_args!("[{}] -> {{ : }}", names.join(", ")))
    }

    /// The values that the parameters' types and the limit on parameters allow.
    fn ranges(&self) -> Set {
        self.facts.parameters.values().enumerate().fold(self.all_parameters(), |set, (position, &node)| {
            let half = (1i64 << (self.nodes[node].scalar.bits() - 1).min(62)).min(PARAMETER_LIMIT + 1);
            set.lower_bound(Dim::Param, position, -half).upper_bound(Dim::Param, position, half - 1)
        })
    }

    /// Tests near the ends of an i64 hold for all parameters within their limit. Saying so keeps them out of the loops.
    fn without_huge_bounds(&self, mut assumed: Set) -> Set {
        const MOST_DIGITS: usize = 15;
        for domain in self.deepest_domains() {
            let text = domain.to_string();
            let huge = text.split(" and ").filter(|test| {
                test.split(|letter: char| !letter.is_ascii_digit()).any(|number| number.len() > MOST_DIGITS)
            });
            let words = huge.flat_map(|test| test.rsplit(':').next().unwrap_or(test).split(' '));
            for name in words.filter(|word| self.facts.parameters.contains_key(*word)) {
                let within = format!("[{name}] -> {{ : -{PARAMETER_LIMIT} <= {name} <= {PARAMETER_LIMIT} }}");
                assumed = assumed.intersect(&Set::new(within));
            }
        }
        assumed
    }

    fn deepest_domains(&self) -> Vec<Set> {
        let effects = self.nodes.iter().filter(|node| matches!(node.kind, Kind::Store(_)));
        let places: IndexSet<_> = effects.map(|node| node.place).collect();
        let depth = places.iter().map(|&place| self.places[place].loops.len()).max();
        let deepest = places.iter().map(|&place| &self.places[place]).filter(|place| Some(place.loops.len()) == depth);
        deepest.map(|place| place.domain.clone()).collect()
    }

    /// Lower bounds on sizes, below which some deepest loop is empty. They remove many corner cases.
    fn sizes_not_tiny(&self) -> Set {
        let mut sizes = self.all_parameters();
        for domain in self.deepest_domains().iter().map(remove_degenerate_pieces) {
            let runs = domain.params().aligned_with(&sizes);
            let bounding = domain.gist_params(&runs).drop_unused_params().parameter_names();
            for (position, name) in self.facts.parameters.keys().enumerate().filter(|(_, name)| bounding.contains(name))
            {
                let size = PwAff::parameter(name).intersect_domain(&runs);
                if let (Some(least @ 0..=SMALL_SIZE), None) = size.bounds() {
                    sizes = sizes.lower_bound(Dim::Param, position, least);
                }
            }
        }
        sizes
    }

    fn assume(&mut self) -> Raised<Set> {
        let mut broken: Vec<_> = self.facts.unreached.iter().map(|&place| self.places[place].domain.clone()).collect();
        let (mut checked_by_intervals, mut seen) = (Vec::new(), IndexSet::new());
        for (place, need) in std::mem::take(&mut self.facts.needs) {
            let domain = self.places[place].domain.intersect(&need.within);
            if !seen.insert((need.polynomial.clone(), need.least, need.greatest, domain.to_string())) {
                continue;
            }
            match self.affine(&need.polynomial) {
                Some(value) => {
                    broken.push(value.lt_set(&self.space.constant(need.least)).intersect(&domain));
                    broken.extend(
                        (need.greatest != i64::MAX)
                            .then(|| self.space.constant(need.greatest).lt_set(&value).intersect(&domain)),
                    );
                }
                None => checked_by_intervals.push((need, domain)),
            }
        }
        let (mut assumed, ranges) = (self.sizes_not_tiny(), self.ranges());
        for points in broken {
            let possible = assumed.intersect(&ranges);
            let bad = points.intersect_params(&possible).params();
            if !bad.is_empty() {
                assumed = assumed.subtract(&bad.gist(&possible)).intersect(&ranges).coalesce().gist(&ranges);
            }
        }
        // A test for wrapping can leave cases that only huge sizes tell apart.
        let usual = (0..assumed.dim(Dim::Param)).fold(assumed.clone(), |set, index| {
            set.lower_bound(Dim::Param, index, -USUAL_SIZE).upper_bound(Dim::Param, index, USUAL_SIZE)
        });
        if assumed.piece_count() > 1 && !usual.is_empty() {
            assumed = assumed.pieces().into_iter().find(|piece| usual.is_subset(piece)).unwrap_or(assumed);
        }
        let mut all_fit = None;
        for (need, domain) in checked_by_intervals {
            let Some(fits) = self.fits(&need, &domain.intersect_params(&assumed)) else {
                return self.unsupported("wrapping arithmetic on addresses");
            };
            all_fit = Some(self.both(all_fit, fits));
        }
        if let Some(all_fit) = all_fit {
            let name = self.parameter_name(all_fit);
            assumed = assumed.intersect(&Set::new(format_args!("[{name}] -> {{ : {name} = -1 }}")));
        }
        Ok(assumed)
    }

    /// A test, by interval arithmetic, of a need that is not affine.
    fn fits(&mut self, need: &Need, domain: &Set) -> Option<NodeId> {
        let mut ends = [self.int(0, Scalar::I64); 2];
        // The terms with the same fixed factors are bounded together, as `j + (j == n - 1 ? -n : 0)` must be.
        let mut sums = IndexMap::<Vec<usize>, PwAff>::new();
        for (factors, coefficient) in need.polynomial.terms() {
            let (varying, fixed): (Vec<usize>, Vec<_>) = factors.iter().partition(|&&atom| self.atom_varies(atom));
            fixed.iter().try_for_each(|&atom| self.function_of(atom).map(drop))?;
            let term = varying.first().map_or(Some(self.space.constant(1)), |&atom| self.function_of(atom))?;
            let sum = sums.entry(fixed).or_insert_with(|| self.space.constant(0));
            *sum = sum.add(&term.scale(coefficient));
        }
        for (fixed, sum) in sums {
            let values = sum.to_map().intersect_domain(domain).range();
            if !values.is_bounded() {
                return None;
            }
            let scale = self.product(&fixed);
            let [a, b] = [values.dim_min(0), values.dim_max(0)].map(|end| {
                let end = self.value(end.on(&self.space));
                self.push(Kind::Product, &[scale, end], Scalar::I64)
            });
            for (end, pick) in ends.iter_mut().zip(["arith.minsi", "arith.maxsi"]) {
                let term = self.binary(pick, a, b);
                *end = self.binary("arith.addi", *end, term);
            }
        }
        let [least, greatest] =
            [need.least, need.greatest].map(|bound| self.int(bound.clamp(-1 << 40, 1 << 40), Scalar::I64));
        let (above, below) =
            (self.compare(Predicate::Le, least, ends[0]), self.compare(Predicate::Le, ends[1], greatest));
        Some(self.binary("arith.andi", above, below))
    }

    /// A load may be made before the nest only if the original would make it. Returns the narrower assumption,
    /// and for each load the parameters, among those known before it, under which that is so.
    fn assume_loads_run(&self, mut assumed: Set) -> (Set, IndexMap<NodeId, Set>) {
        let (all, ranges) = (self.all_parameters(), self.ranges());
        let forget_later = |set: &Set, load: NodeId| {
            let known = self.facts.parameters.values().take_while(|&&node| node < load).count();
            set.aligned_with(&all).eliminate(Dim::Param, known, self.facts.parameters.len() - known)
        };
        for (load, places) in self.facts.fixed_loads.values().filter(|(load, _)| !self.cannot_fault(*load)) {
            let neighbour = self.facts.neighbours.get(load).filter(|_| places.is_empty());
            let theirs = self.facts.fixed_loads.values().find(|(other, _)| Some(other) == neighbour);
            let runs = theirs
                .map_or(places, |(_, places)| places)
                .iter()
                .fold(all.empty(), |runs, &place| runs.union(&self.places[place].domain.params()));
            let skipped = forget_later(&assumed.intersect(&ranges).subtract(&runs), *load);
            assumed = assumed.subtract(&skipped).intersect(&ranges).coalesce().gist(&ranges);
        }
        let safe = |&(load, _): &(NodeId, _)| (load, forget_later(&assumed.intersect(&ranges), load).gist(&ranges));
        let safe = self.facts.fixed_loads.values().map(safe).collect();
        (assumed, safe)
    }
}
