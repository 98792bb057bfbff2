//! Accesses that were redirected, to a buffer or to private storage, must see the same values.

use crate::{Fault, Placed, forbid};
use hedra_isl::{Dim, Flow, Map, Set};
use hedra_poly::{Role, Scop, Storage, Touch};
use indexmap::{IndexMap, IndexSet};

/// An access as it affects memory. A read of a buffer is a read of its source, when the buffer is filled.
pub struct Effective<'a, 'p> {
    pub owner: &'p Placed<'a>,
    /// The statement that makes the access. The owner's times hold for the loops that the two share.
    pub performer: &'p Placed<'a>,
    pub array: String,
    /// { instance of the owner -> element }
    pub elements: Map,
    pub writes: bool,
    /// The operation, if the access is part of an update whose order does not matter.
    pub update: Option<&'static str>,
    pub atomic: Option<&'static str>,
}

pub fn check<'a, 'p>(scop: &Scop, all: &'p [Placed<'a>]) -> Result<Vec<Effective<'a, 'p>>, Fault<'a>> {
    let mut fillers = IndexMap::new();
    for filler in all.iter().filter(|placed| placed.statement.order.is_none()) {
        match &filler.statement.touches()[..] {
            [load, store]
                if !load.writes
                    && store.writes
                    && !store.conditional
                    && scop.arrays[&store.array].storage != Storage::Program =>
            {
                if fillers.insert(store.array.clone(), filler).is_some() {
                    return Err((filler.statement, format!("two statements fill '{}'", store.array)));
                }
            }
            _ => return Err((filler.statement, "a statement with no order must copy one element to a buffer".into())),
        }
    }
    let (mut accesses, mut redirected) = (IndexMap::<_, Effective>::new(), IndexSet::new());
    for owner in all.iter().filter(|placed| placed.statement.order.is_some()) {
        let commuting = owner.statement.commuting_update();
        for touch in owner.statement.touches() {
            let (performer, elements) = match fillers.get(&touch.array) {
                Some(&filler) => (filler, buffered(scop, owner, &touch, filler)?),
                None => {
                    redirected.extend(
                        touch
                            .access
                            .was
                            .iter()
                            .flat_map(|was| [was.name(Dim::Out).unwrap_or_default(), touch.array.clone()]),
                    );
                    (owner, touch.elements)
                }
            };
            let update = commuting
                .filter(|&(load, store, _)| touch.position == load || touch.position == store)
                .map(|(.., operation)| operation);
            let (array, writes, atomic) =
                (elements.name(Dim::Out).unwrap_or_default(), touch.writes, touch.access.atomic);
            let entry = accesses.entry((owner.position, performer.position, array.clone(), writes, update, atomic));
            entry.and_modify(|same| same.elements = same.elements.union(&elements).coalesce()).or_insert(Effective {
                owner,
                performer,
                array,
                elements,
                writes,
                update,
                atomic,
            });
        }
    }
    if let Some(first) = all.first().filter(|_| !redirected.is_empty()) {
        let [before, after] = [true, false]
            .map(|original| value_flow(scop, all, &redirected, |touch| original || fillers.contains_key(&touch.array)));
        let is_programs = |read: &Map| {
            let array = read.name(Dim::Out).and_then(|name| scop.arrays.get(&name));
            array.is_some_and(|array| array.storage == Storage::Program)
        };
        let lost_inputs = before.unwritten.subtract(&after.unwritten).maps().into_iter().filter(is_programs);
        let changes = before.sources.subtract(&after.sources).union(&after.sources.subtract(&before.sources));
        for changed in changes.maps().into_iter().chain(lost_inputs) {
            forbid(changed.wrap(), first.statement, "a read sees another value than it did")?;
        }
    }
    Ok(accesses.into_values().collect())
}

/// Checks a read of a buffer, and returns the elements that it stands for.
fn buffered<'a>(scop: &Scop, reader: &Placed<'a>, touch: &Touch, filler: &Placed<'a>) -> Result<Map, Fault<'a>> {
    let (scope, buffer, name) = (reader.shared_depth(filler), &scop.arrays[&touch.array], &touch.array);
    let fail = |what: &str| Err((reader.statement, format!("buffer '{name}' {what}")));
    let is_shared_by = |role| reader.loops[..scope].iter().any(|outer| outer.role == role);
    let private = match buffer.storage {
        Storage::Thread => {
            !reader.loops[scope..].iter().chain(&filler.loops[scope..]).any(|inner| inner.role == Role::Parallel)
        }
        Storage::Block => !is_shared_by(Role::Thread) && !is_shared_by(Role::Parallel),
        _ => !reader.loops[..scope].iter().any(|outer| outer.role.is_concurrent()),
    };
    let Some(was) = touch.access.was.as_ref().filter(|_| !touch.writes) else {
        return fail("must be read, in place of another element");
    };
    if filler.position > reader.position || !private || is_shared_by(Role::Vector) {
        return fail("is not filled before it is read, by those who read it");
    }
    // { [outer loops, slot] -> source }
    let contents = |placed: &Placed, slot: &Map, source: &Map| {
        placed.statement.schedule(scope).flat_range_product(slot).intersect_params(&scop.assumed).reverse().then(source)
    };
    let copies = filler.statement.touches();
    let (filled, wanted) =
        (contents(filler, &copies[1].elements, &copies[0].elements), contents(reader, &touch.elements, was));
    if !filled.is_single_valued() || was.name(Dim::Out).as_ref() != Some(&copies[0].array) || !wanted.is_subset(&filled)
    {
        return fail("does not hold the element that is read from it");
    }
    let slots = copies[1].elements.range();
    let sized = buffer.sizes.iter().enumerate().filter_map(|(dimension, size)| Some((dimension, (*size)?)));
    let declared = sized
        .fold(slots.universe(), |set, (at, size)| set.lower_bound(Dim::Out, at, 0).upper_bound(Dim::Out, at, size - 1));
    forbid(slots.subtract(&declared), filler.statement, "a buffer is too small")?;
    Ok(was.intersect_domain(&reader.statement.domain))
}

/// The flow of values through some arrays, in the original order. The program reads its own arrays at the end.
fn value_flow(scop: &Scop, all: &[Placed], arrays: &IndexSet<String>, use_original: impl Fn(&Touch) -> bool) -> Flow {
    let (mut reads, mut writes, mut times) = (Vec::new(), Vec::new(), Vec::<Map>::new());
    for statement in all.iter().map(|placed| placed.statement) {
        let Some(order) = &statement.order else { continue };
        for touch in statement.touches() {
            let elements = if use_original(&touch) {
                touch.access.original().intersect_domain(&statement.domain)
            } else {
                touch.elements.clone()
            };
            if !elements.name(Dim::Out).is_some_and(|name| arrays.contains(&name)) {
                continue;
            }
            let sides =
                [(&mut reads, "read", !touch.writes || touch.conditional), (&mut writes, "write", touch.writes)];
            for (step, (side, kind, _)) in sides.into_iter().enumerate().filter(|(_, (.., happens))| *happens) {
                let tag = format!("{}_{kind}{}", statement.name(), touch.position);
                side.push(elements.intersect_params(&scop.assumed).named(Dim::In, &tag));
                times.push(
                    order
                        .flat_range_product(&statement.domain.constant((2 * touch.position + step) as i64).to_map())
                        .named(Dim::In, &tag),
                );
            }
        }
    }
    for (name, array) in
        scop.arrays.iter().filter(|(name, array)| array.storage == Storage::Program && arrays.contains(*name))
    {
        let Some(length) = times.first().map(|time| time.dim(Dim::Out)) else { break };
        let (elements, tag) =
            (Set::new("{ [] }").add_dims(Dim::Out, array.rank()).named(name), format!("{name}_afterwards"));
        let end = Set::new("{ [] }").add_dims(Dim::Out, length);
        times.push(
            elements
                .to_all(&(0..length).fold(end, |end, at| end.fix(Dim::Out, at, i32::MAX.into())))
                .named(Dim::In, &tag),
        );
        reads.push(elements.identity().named(Dim::In, &tag));
    }
    Flow::of(&reads.into_iter().collect(), &writes.into_iter().collect(), &times.into_iter().collect())
}
