//! Applies a file to a model: its context, then its arrays and accesses, then its schedule.

use crate::file::File;
use crate::matching::{Reading, best_reading};
use crate::{accesses, schedule};
use anyhow::{Result, bail, ensure};
use hedra_isl::{Dim, Map, Set};
use hedra_poly::{PARAMETER_LIMIT, Scop, Statement, into_statements};

/// Returns what changed, in words.
pub fn import(scop: &mut Scop, file: &File, earlier: &[&str]) -> Result<String> {
    let is_as_raised = |statement: &&Statement| {
        statement.order.is_some()
            && statement.touches().iter().all(|touch| touch.access.was.is_none() && !touch.access.held)
    };
    ensure!(scop.statements().iter().all(is_as_raised), "the nest has buffers already: import before other passes");
    ensure!(!file.statements.is_empty(), "'statements' is empty");
    let reading = best_reading(scop, file, earlier)?;
    assume(scop, &reading.context);
    ensure!(!possible(scop).is_empty(), "'context' allows none of the sizes at which the nest runs");
    let changed = accesses::import(scop, file, &reading)?;

    let (before, possible) = (schedule::flatten(&scop.body), possible(scop));
    let mut first = 0;
    for count in scop.body.iter().map(|node| node.statements().len()) {
        let (listed, missing): (Vec<_>, Vec<_>) =
            (first..first + count).partition(|at| reading.statements.contains_key(at));
        if let (Some(_), Some(&at)) = (listed.first(), missing.first()) {
            bail!("'statements' has nothing for {}", scop.statements()[at].name());
        }
        first += count;
    }
    let statements = into_statements(std::mem::take(&mut scop.body), 0);
    let mut schedules = schedules(&statements, &before, &reading, &possible)?;
    schedule::check(&statements, &schedules, &possible)?;

    let pairs = || (0..statements.len()).flat_map(|a| (0..statements.len()).map(move |b| (a, b)));
    let among = |(a, b): (usize, usize), relation: Map| {
        relation.intersect(&statements[a].domain.to_all(&statements[b].domain)).intersect_params(&possible)
    };
    let reorders = |(a, b): (usize, usize)| {
        !among((a, b), before[a].lex_lt_map(&before[b]).intersect(&schedules[b].lex_lt_map(&schedules[a]).reverse()))
            .is_empty()
    };
    let order = if pairs().any(reorders) { "a new order" } else { "the same order" };
    // Instances that share a time are independent, but the tree has to put them in some order.
    if (0..statements.len()).any(|at| !among((at, at), schedules[at].meets(&schedules[at])).is_single_valued()) {
        schedules = schedules.iter().zip(&before).map(|(new, old)| new.flat_range_product(old)).collect();
    }
    let times: Vec<_> = schedules.iter().map(Map::outputs).collect();
    scop.body = schedule::tree(statements.into_iter().zip(times.iter().map(Vec::as_slice)).collect());
    Ok(format!("{order}, {changed} changed {}", if changed == 1 { "access" } else { "accesses" }))
}

/// A whole loop or statement that a file leaves out is not in Polly's region. It stays as it is, before or after.
fn schedules(statements: &[Statement], before: &[Map], reading: &Reading, possible: &Set) -> Result<Vec<Map>> {
    let schedule = |(index, statement): (usize, &Statement)| {
        let side = |side| statement.domain.constant(side).to_map();
        let Some(listed) = reading.statements.get(&index) else {
            let is_first = reading.statements.keys().all(|&other| other > index);
            return Ok(side(if is_first { -1 } else { 1 }).flat_range_product(&before[index]));
        };
        let instances = statement.domain.intersect_params(possible);
        let times = listed.schedule.intersect_domain(&instances);
        let is_function = times.is_single_valued() && instances.is_subset(&times.domain());
        ensure!(is_function, "'{}.schedule' must give each instance one time", listed.field);
        let simple = |time: &hedra_isl::PwAff| time.gist(&instances).coalesce();
        let times: Vec<_> = side(0).flat_range_product(&times).outputs().iter().map(simple).collect();
        Ok(Map::from_outputs(&statement.domain, &times))
    };
    statements.iter().enumerate().map(schedule).collect::<Result<_>>().map(schedule::padded)
}

/// The parameters that the guard lets through in any case.
fn limits(scop: &Scop) -> Set {
    let within =
        |set: Set, at| set.lower_bound(Dim::Param, at, -PARAMETER_LIMIT).upper_bound(Dim::Param, at, PARAMETER_LIMIT);
    (0..scop.parameters.len()).fold(scop.assumed.universe(), within)
}

/// The parameters for which the nest runs.
pub fn possible(scop: &Scop) -> Set {
    scop.assumed.intersect(&limits(scop))
}

/// Makes the guard test `parameters` too.
pub fn assume(scop: &mut Scop, parameters: &Set) {
    scop.assumed = scop.assumed.intersect(&parameters.gist(&possible(scop))).coalesce().aligned_with(&scop.assumed);
}
