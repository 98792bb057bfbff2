//! Finds which of the model's parameters and statements a file means.
//!
//! Names decide where they agree. opt's default names are `p_0` and `Stmt3`, and then the reading is chosen under
//! which the domains, and most subscripts, are the model's own.

use crate::file::{File, Listed};
use crate::import::{assume, possible};
use crate::view::{entries, in_file, origin};
use anyhow::{Context, Result, ensure};
use hedra_isl::{Dim, Map, Set};
use hedra_poly::{Scop, Statement};
use indexmap::IndexMap;

/// Every order of the parameters is tried, up to this many.
const MOST_READINGS: usize = 720;
const ADVICE: &str = "for a file of Polly's, use --no-prepare and poly-raise{granularity=scalar-indep}";

/// What each of a file's parameters is in the model.
type Names<'a> = IndexMap<&'a String, &'a String>;

/// A file in the model's terms.
pub struct Reading {
    pub context: Set,
    /// By the position of the model's statement, in the file's order.
    pub statements: IndexMap<usize, Listed>,
    agreement: usize,
}

/// For each of the program's values that a parameter was made from, its value in terms of the first such parameter.
/// The others are assumed to agree with that.
fn tie_parameters(scop: &mut Scop) -> IndexMap<String, String> {
    let mut roots = IndexMap::new();
    for (name, value) in scop.parameters.clone() {
        let known = origin(scop, value).and_then(|(root, offset)| Some((root, offset?)));
        let (root, offset) = known.unwrap_or((name.clone(), 0));
        let own = format!("({name} - ({offset}))");
        let tie = format!("{} -> {{ : {own} = {} }}", header(scop), roots.entry(root).or_insert(own.clone()));
        assume(scop, &Set::new(tie));
    }
    roots
}

fn header(scop: &Scop) -> String {
    format!("[{}]", scop.assumed.parameter_names().join(", "))
}

/// The statements that are `earlier` lie before the file's region.
pub fn best_reading(scop: &mut Scop, file: &File, earlier: &[&str]) -> Result<Reading> {
    let (roots, theirs) = (tie_parameters(scop), file.context.parameter_names());
    let named = |name: &String| scop.parameters.get_key_value(name).map(|(own, _)| own).or(roots.get(name));
    // Raising makes up names such as `p_1` too.
    let is_own = theirs.iter().all(|name| named(name).is_some());
    let known = |name: &String| named(name).filter(|_| is_own || !name.starts_with("p_"));
    let mut choices: Vec<Names> = vec![theirs.iter().filter_map(|name| Some((name, known(name)?))).collect()];
    for stranger in theirs.iter().filter(|name| known(name).is_none()) {
        let mut longer = Vec::new();
        for chosen in &choices {
            let unused = roots.values().filter(|value| !chosen.values().any(|used| used == value));
            longer.extend(unused.map(|value| chosen.clone().into_iter().chain([(stranger, value)]).collect()));
        }
        longer.truncate(MOST_READINGS);
        choices = longer;
    }
    let readings = choices.iter().map(|names| read(scop, file, names, earlier));
    let best = readings.rev().max_by_key(|reading| reading.as_ref().map(|reading| reading.agreement).ok());
    best.with_context(|| format!("'context' has the parameters {theirs:?}, but the nest has only {}", header(scop)))?
}

/// A set or a map, with the model's parameters in place of the file's.
fn translated(scop: &Scop, text: impl ToString, names: &Names) -> String {
    let text = text.to_string();
    let in_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let piece = |piece: &str| {
        let word = piece.trim_end_matches(|letter| !in_word(letter));
        // isl prints `2n` for a product.
        let name = word.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let Some(value) = names.get(&name.to_string()) else { return piece.to_string() };
        let factor = &word[..word.len() - name.len()];
        [factor, if factor.is_empty() { "" } else { "*" }, value, &piece[word.len()..]].concat()
    };
    let body = text[text.find('{').unwrap_or(0)..].split_inclusive(|letter| !in_word(letter));
    format!("{} -> {}", header(scop), body.map(piece).collect::<String>())
}

fn read(scop: &Scop, file: &File, names: &Names, earlier: &[&str]) -> Result<Reading> {
    let ours = scop.statements();
    let mut reading = Reading {
        context: Set::new(translated(scop, &file.context, names)),
        statements: IndexMap::new(),
        agreement: 0,
    };
    for listed in &file.statements {
        let domain = Set::new(translated(scop, &listed.domain, names));
        let same_domain = |own: &Statement| {
            let runs = own.domain.params().intersect(&possible(scop));
            let theirs = domain.named(&own.name()).intersect_params(&runs);
            in_file(scop, own, domain.rank())
                .is_some_and(|outer| own.domain.apply(&outer).intersect_params(&runs).is_equal(&theirs))
        };
        let kinds = |own: &Statement| entries(scop, own).iter().map(|entry| entry.writes).collect::<Vec<_>>();
        let alike = |own: &Statement| {
            in_file(scop, own, domain.rank()).is_some()
                && kinds(own).into_iter().eq(listed.accesses.iter().map(|access| access.0))
        };
        let is_claimed = |own: &Statement| {
            earlier.contains(&&*own.name()) || file.statements.iter().any(|other| other.name() == own.name())
        };
        let free = (0..ours.len()).filter(|at| !reading.statements.contains_key(at));
        let unnamed = free.clone().filter(|&at| !is_claimed(ours[at]) && alike(ours[at]));
        let at = free.clone().find(|&at| ours[at].name() == listed.name());
        let at = at.or_else(|| unnamed.min_by_key(|&at| !same_domain(ours[at]))).with_context(|| {
            format!("'{}' has the name, or the depth and accesses, of no statement of the nest; {ADVICE}", listed.field)
        })?;
        let (own, field) = (ours[at], &listed.field);
        ensure!(same_domain(own), "'{field}.domain' cannot change, and the nest has {}; {ADVICE}", own.domain);
        let wanted: Vec<_> = kinds(own).into_iter().map(|writes| if writes { "write" } else { "read" }).collect();
        ensure!(alike(own), "'{field}.accesses' must be of the kinds {}", wanted.join(", "));

        let outer = in_file(scop, own, domain.rank()).expect("the domains agree");
        let own_map = |map: &Map| outer.then(&Map::new(translated(scop, map, names)).named(Dim::In, &own.name()));
        let accesses: Vec<_> = listed.accesses.iter().map(|(writes, map)| (*writes, own_map(map))).collect();
        let same_subscripts = entries(scop, own).into_iter().zip(&accesses).filter(|(entry, (_, theirs))| {
            let access = entry.position.and_then(|position| own.body[position].access());
            let access = access.filter(|access| access.element.dim(Dim::Out) == theirs.dim(Dim::Out));
            access.is_some_and(|access| {
                agree(scop, own, &access.element, &theirs.named(Dim::Out, &entry.array).intersect_domain(&own.domain))
            })
        });
        reading.agreement += same_subscripts.count();
        let (field, schedule) = (field.clone(), own_map(&listed.schedule));
        reading.statements.insert(at, Listed { field, domain, schedule, accesses });
    }
    Ok(reading)
}

/// Whether two maps are the same wherever the statement runs at all.
fn agree(scop: &Scop, statement: &Statement, ours: &Map, theirs: &Map) -> bool {
    let runs = statement.domain.params().intersect(&possible(scop));
    ours.intersect_domain(&statement.domain).intersect_params(&runs).is_equal(&theirs.intersect_params(&runs))
}
