//! Which write each read sees, in the original order.

use hedra_isl::{Dim, Flow, Map, Set};
use hedra_poly::{Scop, Storage, remembered};
use std::convert::Infallible;

/// One access of one statement. A conditional store is a read, of the value that it may keep, and then a write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Site {
    /// A position in [`Scop::statements`].
    pub statement: usize,
    pub position: usize,
    pub writes: bool,
}

pub struct ValueFlow {
    pub sites: Vec<Site>,
    /// A writing site, a reading site and { writing instance -> reading instance }. A reading site past the last
    /// stands for the program after the nest, and its instances are the elements.
    pub edges: Vec<(usize, usize, Map)>,
    /// The reading sites that can see a value from before the nest.
    pub see_inputs: Vec<usize>,
}

impl ValueFlow {
    /// The flow through some arrays.
    pub fn of(scop: &Scop, arrays: &[&String]) -> Self {
        let statements = scop.statements();
        let (mut sites, mut reads, mut writes, mut times) =
            (Vec::new(), Vec::new(), Vec::<Map>::new(), Vec::<Map>::new());
        for (number, statement) in statements.iter().enumerate() {
            let Some(order) = &statement.order else { continue };
            for touch in statement.touches().into_iter().filter(|touch| arrays.contains(&&touch.array)) {
                for is_write in [false, true]
                    .into_iter()
                    .filter(|&write| write == touch.writes || touch.writes && touch.conditional)
                {
                    let (tag, step) = (
                        format!("T{}", sites.len()),
                        statement.domain.constant(2 * touch.position as i64 + i64::from(is_write)),
                    );
                    times.push(order.flat_range_product(&step.to_map()).named(Dim::In, &tag));
                    if is_write { &mut writes } else { &mut reads }
                        .push(touch.elements.intersect_params(&scop.assumed).named(Dim::In, &tag));
                    sites.push(Site { statement: number, position: touch.position, writes: is_write });
                }
            }
        }
        let mut names: Vec<_> = sites.iter().map(|site| statements[site.statement].name()).collect();
        for array in arrays.iter().filter(|&&array| scop.arrays[array].storage == Storage::Program) {
            let Some(write) = writes.iter().find(|write| write.name(Dim::Out).as_ref() == Some(array)) else {
                continue;
            };
            let (tag, elements) = (format!("T{}", names.len()), write.range().universe());
            let end = Set::new(format_args!("{{ [{}{}] }}", i32::MAX, ", 0".repeat(times[0].dim(Dim::Out) - 1)));
            times.push(elements.to_all(&end).named(Dim::In, &tag));
            reads.push(elements.identity().named(Dim::In, &tag));
            names.push(array.to_string());
        }
        // Privatisation asks for the same flow several times.
        let relations = [reads, writes, times];
        let key = relations.iter().map(|maps| maps.iter().map(Map::to_string).collect::<String>() + "\0").collect();
        let [reads, writes, times] = relations.map(|maps| maps.into_iter().collect());
        let Ok(flow) = remembered(key, || Ok::<_, Infallible>(Flow::of(&reads, &writes, &times)));
        let number =
            |map: &Map, side| map.name(side).and_then(|tag| tag[1..].parse::<usize>().ok()).expect("tags are numbered");
        let edge = |pairs: Map| {
            let (writer, reader) = (number(&pairs, Dim::In), number(&pairs, Dim::Out));
            (writer, reader, pairs.named(Dim::In, &names[writer]).named(Dim::Out, &names[reader]))
        };
        let inputs =
            flow.unwritten.maps().into_iter().filter(|reads| !reads.is_empty()).map(|reads| number(&reads, Dim::In));
        let see_inputs = inputs.filter(|&reader| reader < sites.len()).collect();
        Self {
            edges: flow.sources.maps().into_iter().filter(|pairs| !pairs.is_empty()).map(edge).collect(),
            sites,
            see_inputs,
        }
    }

    /// Whether every read sees the same write as in `other`, a flow through the same sites.
    pub fn is_same(&self, other: &Self) -> bool {
        let same =
            |(a, b): (&(usize, usize, Map), &(usize, usize, Map))| (a.0, a.1) == (b.0, b.1) && a.2.is_equal(&b.2);
        self.edges.len() == other.edges.len() && self.edges.iter().zip(&other.edges).all(same)
    }
}
