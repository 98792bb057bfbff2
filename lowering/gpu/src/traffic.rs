//! Which elements of the program's arrays go to the GPU and come back.
//!
//! Only the program's own bytes move. An element goes in if the nest reads its old value, and comes back if the nest
//! wrote it and the array is not dead. Where that depends on data, only the bytes that changed are stored, if the old
//! values went in. Otherwise each conditional store also sets a flag in a mask.
//!
//! A conditional load cannot be masked ahead of time. So unless the nest is sure to access its element, and wherever
//! data chooses the element, the runtime mirrors all that could be accessed: see [`crate::managed`].

use crate::managed::Lent;
use hedra_gpu_map::StaysOnCpu;
use hedra_isl::{Dim, Flow, Map, Set, UnionMap, attempt};
use hedra_poly::{
    Access, Array, BUDGET, Instruction, Operand, Operation, Scalar, Scop, Statement, Storage, add_array, statements_mut,
};
use indexmap::IndexMap;

pub const FLAG: Scalar = Scalar::Int(8);

#[derive(Clone)]
pub struct Traffic {
    /// If there is one, kernels find the array as the program has laid it out, and the sets are empty.
    pub in_place: Option<Lent>,
    pub live_in: Set,
    pub written: Set,
    /// Whether some of those may keep their values, and must then not be stored to.
    pub changes_only: bool,
    /// The name of the mask, and the other elements that may be written.
    pub masked: Option<(String, Set)>,
}

impl Traffic {
    /// Whether its copies go straight between the program's rows and the device.
    pub fn is_in_runs(&self, array: &Array) -> bool {
        let has_no_gaps = |elements: &&Set| elements.remove_divs().is_subset(elements);
        array.has_dense_rows() && self.masked.is_none() && [&self.live_in, &self.written].iter().all(has_no_gaps)
    }
}

/// An access to one of the program's arrays.
struct Use<'a> {
    statement: &'a Statement,
    elements: Map,
    writes: bool,
    conditional: bool,
    is_atomic: bool,
}

/// Looks through shared tiles to what they are copies of, which is simpler to describe and the same set.
fn uses<'a>(scop: &'a Scop, array: &str) -> Vec<Use<'a>> {
    let is_tile = |name: &String| scop.arrays[name].storage == Storage::Block;
    let mut uses = Vec::new();
    for statement in scop.statements() {
        let touches = statement.touches();
        let fills_tile = statement.order.is_none() && touches.iter().any(|touch| touch.writes && is_tile(&touch.array));
        for touch in touches.iter().filter(|_| !fills_tile) {
            let element = if is_tile(&touch.array) { touch.access.original() } else { &touch.access.element };
            if element.name(Dim::Out).is_some_and(|name| name == array) {
                let elements = element.intersect_domain(&statement.domain).intersect_params(&scop.assumed);
                let (writes, conditional, is_atomic) = (touch.writes, touch.conditional, touch.access.atomic.is_some());
                uses.push(Use { statement, elements, writes, conditional, is_atomic });
            }
        }
    }
    uses
}

/// The elements that are read before they are surely written, if that is cheap to find.
fn read_first(uses: &[Use]) -> Option<Vec<Map>> {
    let order: UnionMap = uses.iter().map(|used| used.statement.order.clone()).collect::<Option<_>>()?;
    let all = |wanted: fn(&&Use) -> bool| uses.iter().filter(wanted).map(|used| used.elements.clone()).collect();
    attempt(BUDGET / 30, || {
        Flow::of(&all(|used| !used.writes), &all(|used| used.writes && !used.conditional), &order).unwritten.maps()
    })
    .ok()
}

/// Plans the traffic of each array that is accessed, and adds the masks to `scop`.
pub fn plan(scop: &mut Scop, managed: bool) -> Result<IndexMap<String, Traffic>, StaysOnCpu> {
    let mut plans = IndexMap::new();
    for (name, array) in scop.arrays.clone().into_iter().filter(|(_, array)| array.storage == Storage::Program) {
        let uses = uses(scop, &name);
        let Some(none) = uses.first().map(|used| used.elements.range().empty()) else { continue };
        let union = |maps: &mut dyn Iterator<Item = &Map>| {
            maps.fold(none.clone(), |all, map| all.union(&map.range().without_needless_divs())).coalesce()
        };
        let elements = |wanted: fn(&&Use) -> bool| union(&mut uses.iter().filter(wanted).map(|used| &used.elements));
        let (read, written) = (elements(|used| !used.writes), elements(|used| used.writes && !used.conditional));
        let is_covered =
            || elements(|used| !used.writes && used.conditional).is_subset(&elements(|used| !used.conditional));
        let is_known = !array.has_cells() && is_covered();
        // With HMM, an atomic access to file-backed memory faults.
        let is_shared = managed && !uses.iter().any(|used| used.is_atomic);
        if !is_known && array.table_rank > 0 {
            return Err(StaysOnCpu::UncoveredLoad(name));
        } else if (is_shared || !is_known) && array.table_rank == 0 {
            let comes_back = !array.dead && uses.iter().any(|used| used.writes);
            let in_place = Some(if is_shared { Lent::Shared } else { Lent::Mirrored { comes_back } });
            plans.insert(
                name,
                Traffic { in_place, live_in: none.clone(), written: none, changes_only: false, masked: None },
            );
            continue;
        }
        let live_in = read_first(&uses)
            .map(|maps| union(&mut maps.iter()))
            .filter(|first| !read.is_subset(first))
            .unwrap_or(read);
        let maybe = elements(|used| used.writes && used.conditional).subtract(&written).coalesce();
        let (written, maybe) = if array.dead { (none.clone(), none) } else { (written, maybe) };
        let mut plan = Traffic { in_place: None, live_in, written, changes_only: false, masked: None };
        if !maybe.is_empty() {
            let all = plan.written.union(&maybe).coalesce();
            let compared = Traffic { written: all, changes_only: true, ..plan.clone() };
            plan = match maybe.is_subset(&plan.live_in) && compared.is_in_runs(&array) {
                true => compared,
                false => Traffic { masked: Some((add_mask(scop, &name, array.rank()), maybe)), ..plan },
            };
        }
        plans.insert(name, plan);
    }
    Ok(plans)
}

/// The nest without the outermost parts that only fill dead arrays which it does not read.
pub fn without_dead_parts(scop: &Scop) -> Scop {
    let touches: Vec<_> = scop.statements().into_iter().flat_map(Statement::touches).collect();
    let is_unread =
        |name: String| scop.arrays[&name].dead && touches.iter().all(|touch| touch.writes || touch.array != name);
    let is_needed =
        |step: &Instruction| step.has_effect() && !step.access().is_some_and(|access| is_unread(access.array()));
    let mut live = scop.clone();
    live.body.retain(|node| node.statements().iter().flat_map(|statement| &statement.body).any(is_needed));
    if live.body.is_empty() { scop.clone() } else { live }
}

fn add_mask(scop: &mut Scop, array: &str, rank: usize) -> String {
    let mask =
        add_array(&mut scop.arrays, &format!("{array}_mask"), Array::allocated(Storage::Nest, FLAG, vec![None; rank]));
    let one = hedra_bridge::Builder::before(scop.op).attr(format_args!("1 : {FLAG}"));
    for statement in statements_mut(&mut scop.body) {
        for step in statement.body.clone().iter().filter(|step| step.is_store()) {
            if let (Some(access), Some(condition)) =
                (step.access().filter(|access| access.array() == array), step.condition())
            {
                let operation = Operation::Store(Access::new(access.element.named(Dim::Out, &mask)));
                let operands = vec![Operand::Local(statement.body.len()), condition];
                statement.body.push(Instruction { operation: Operation::Constant(one), operands: vec![], kind: FLAG });
                statement.body.push(Instruction { operation, operands, kind: FLAG });
            }
        }
    }
    mask
}
