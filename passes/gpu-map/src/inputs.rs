//! Lets a sum read a copy of the array that it overwrites, if all that it reads there are the nest's inputs.
//!
//!   before: for i, j, k > i { b[i][j] += a[k][i] * b[k][j] }
//!   after:  for k, j { old[k][j] = b[k][j] }  for i, j, k > i { b[i][j] += a[k][i] * old[k][j] }
//!
//! Then i is parallel too. The copy is one pass over the array, against a sum for each of its elements.
//!
//! A filter bank's weights get a copy too, `taps[c][k][o] = w[o][c][k]`, since a row of taps is shorter than a sector.

use hedra_bridge::Pass;
use hedra_deps::own_element;
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{
    Array, Loop, Node, Scop, Statement, Storage, Target, Touch, add_array, order_by_tree, statements_mut, transform,
};

pub static COPY_INPUTS: Pass = Pass {
    name: "poly-gpu-copy-inputs",
    summary: "Let a sum read a copy of the inputs that it overwrites, and a filter a transposed copy of its weights",
    options: &[],
    run: |root, _| transform(root, Some(Target::Gpu), "poly-gpu-copy-inputs", copy_inputs),
};

/// Whether `load` reads elements that the nest writes, but never before it has read them.
fn reads_overwritten_inputs(reader: &Statement, load: &Touch, all: &[&Statement], assumed: &Set) -> bool {
    let mut overwritten = false;
    for writer in all {
        let (Some(written), Some(read)) = (&writer.order, &reader.order) else { return false };
        for store in writer.touches().iter().filter(|touch| touch.writes && touch.array == load.array) {
            let pairs = load.elements.meets(&store.elements).intersect_params(assumed);
            if !pairs.is_subset(&read.lex_lt_map(written)) {
                return false;
            }
            overwritten |= !pairs.is_empty();
        }
    }
    overwritten
}

/// Whether `load` is the weights of a filter bank: an output picks its first subscript, and the taps its others.
fn reads_weights(reader: &Statement, load: &Touch, all: &[&Statement]) -> bool {
    let Some(own) = own_element(reader) else { return false };
    let moves_with = |subscript: &PwAff, others: &[PwAff]| {
        let moves = |value: &PwAff, at| value.involves_dims(Dim::In, at, 1);
        (0..reader.domain.rank()).any(|at| moves(subscript, at) && others.iter().any(|other| moves(other, at)))
    };
    let subscripts = load.access.element.outputs();
    let ([filter, taps @ ..], [bank @ .., _]) = (&subscripts[..], &own[..]) else { return false };
    let slides = |input: &Touch| {
        let column = input.access.element.outputs().pop();
        column.is_some_and(|column| {
            moves_with(&column, &taps[taps.len() - 1..]) && moves_with(&column, &own[bank.len()..])
        })
    };
    !taps.is_empty()
        && moves_with(filter, bank)
        && !taps.iter().any(|tap| moves_with(tap, &own))
        && reader.touches().iter().any(slides)
        && all.iter().flat_map(|other| other.touches()).all(|other| !other.writes || other.array != load.array)
}

/// The positions of the loads of a sum that should read a copy, each with whether its first subscript moves last.
fn chosen(reader: &Statement, all: &[&Statement], scop: &Scop) -> Vec<(usize, bool)> {
    let Some(target) = reader.update().and_then(|(_, store)| reader.body[store].access()) else { return Vec::new() };
    let array = &scop.arrays[&target.array()];
    let is_sum = array.storage == Storage::Program && !array.has_cells() && reader.domain.rank() > array.rank().max(2);
    let choice = |load: Touch| {
        let is_plain = !(load.writes || load.conditional || load.access.was.is_some());
        let rotates = load.array != target.array();
        let suits = || match rotates {
            true => !scop.arrays[&load.array].has_cells() && reads_weights(reader, &load, all),
            false => reads_overwritten_inputs(reader, &load, all, &scop.assumed),
        };
        (is_sum && is_plain && suits()).then_some((load.position, rotates))
    };
    reader.touches().into_iter().filter_map(choice).collect()
}

fn copy_inputs(scop: &mut Scop) {
    let all = scop.statements();
    let plans: Vec<_> = all.iter().map(|reader| chosen(reader, &all, scop)).collect();
    let mut copies = Vec::new();
    for (reader, loads) in statements_mut(&mut scop.body).into_iter().zip(plans) {
        for (load, rotates) in loads {
            let kind = reader.body[load].kind;
            let access = reader.body[load].access_mut().expect("a load was chosen");
            let (source, elements) = (access.array(), reader.domain.apply(&access.element).coalesce());
            let array = Array::allocated(Storage::Nest, kind, vec![None; elements.rank()]);
            let name = add_array(&mut scop.arrays, &format!("{source}_before"), array);
            let mut subscripts: Vec<_> = (0..elements.rank()).map(|at| elements.universe().coordinate(at)).collect();
            subscripts.rotate_left(rotates.into());
            let place = Map::from_outputs(&elements.universe(), &subscripts).named(Dim::Out, &name);
            access.element = access.element.then(&place);

            let copier = format!("Copy_{name}");
            let domain = elements.named(&copier);
            let original = domain.universe().identity().named(Dim::Out, &source);
            let body = hedra_stage::copy(original, place.named(Dim::In, &copier), kind);
            let time: Vec<_> = (0..domain.rank()).map(|position| domain.coordinate(position)).collect();
            let copy = Statement { domain, order: None, time: time.clone(), body, location: reader.location };
            copies.push(time.iter().fold(Node::Statement(copy), |inner, _| Node::Loop(Loop::sequential(vec![inner]))));
        }
    }
    if !copies.is_empty() {
        scop.body.splice(..0, copies);
        order_by_tree(&mut scop.body);
    }
}
