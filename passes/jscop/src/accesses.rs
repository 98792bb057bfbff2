//! Takes new arrays and changed accesses from a file.

use crate::file::{Declared, File};
use crate::matching::Reading;
use crate::shape::{Shape, is_plain};
use crate::view::{entries, file_name, in_file, origin};
use anyhow::{Context, Result, ensure};
use hedra_bridge::Builder;
use hedra_isl::{Dim, Map, Set};
use hedra_poly::{
    Access, Array, Instruction, Operand, Operation, Predicate, Scalar, Scop, Statement, Storage, add_array,
    statements_mut,
};
use indexmap::{IndexMap, IndexSet};

/// What the arrays of a file are in the model.
struct Arrays {
    /// By the file's name.
    names: IndexMap<String, String>,
    /// By the model's name.
    shapes: IndexMap<String, Shape>,
}

struct Change {
    statement: usize,
    position: usize,
    /// In the common shape.
    element: Map,
}

/// Returns how many accesses changed.
pub fn import(scop: &mut Scop, file: &File, reading: &Reading) -> Result<usize> {
    let arrays = Arrays::of(scop, file, reading)?;
    let mut changes = Vec::new();
    for (&index, listed) in &reading.statements {
        let statement = scop.statements()[index].clone();
        for (at, (entry, (_, relation))) in entries(scop, &statement).iter().zip(&listed.accesses).enumerate() {
            let field = format!("{}.accesses[{at}].relation", listed.field);
            let wanted = relation.name(Dim::Out).unwrap_or_default();
            // Scalars are not declared, and Polly's names for those that leave the region depend on where it ends.
            let is_scalar = scop.arrays.get(&entry.array).is_none_or(|array| array.base.is_none() && array.rank() == 0);
            let own = (is_scalar && relation.dim(Dim::Out) == 0).then_some(&entry.array);
            let name = arrays
                .names
                .get(&wanted)
                .or(own)
                .with_context(|| format!("'{field}' names '{wanted}', which is not in 'arrays'"))?;
            let Some(position) = entry.position else {
                ensure!(
                    *name == entry.array,
                    "'{field}' cannot change: the nest keeps '{}' in no storage",
                    entry.array
                );
                continue;
            };
            let shape =
                arrays.shapes.get(name).with_context(|| format!("'{field}' names '{wanted}', which has no storage"))?;
            let (step, rank) = (&statement.body[position], shape.from_file.dim(Dim::In));
            ensure!(relation.dim(Dim::Out) == rank, "'{field}' must give '{wanted}' {rank} subscripts");
            ensure!(
                shape.array.element == step.kind,
                "'{field}' accesses {}, which '{wanted}' does not hold",
                step.kind
            );
            let instances = statement.domain.intersect_params(&crate::import::possible(scop));
            let element = relation.named(Dim::Out, name).then(&shape.from_file).intersect_domain(&instances);
            let outer = in_file(scop, &statement, listed.domain.rank())
                .expect("the domains agree")
                .intersect_domain(&instances);
            if *name == entry.array && is_unchanged(step, &element, shape, &outer.meets(&outer)) {
                continue;
            }
            ensure!(
                outer.is_injective() && shape.from_model.is_single_valued(),
                "'{field}' cannot change: it is to an array that a memset, memcpy or memmove works on"
            );
            let plain = is_plain(&shape.array) && is_plain(&scop.arrays[&entry.array]);
            ensure!(plain, "'{field}' cannot change: it is to a record, or through a row pointer or an index array");
            ensure!(element.is_single_valued(), "'{field}' must give each instance at most one element");
            ensure!(
                entry.writes || instances.is_subset(&element.domain()),
                "'{field}' is partial, as only a write may be"
            );
            assume_inside(scop, &element.range(), &shape.array)
                .with_context(|| format!("'{field}' lies outside '{wanted}'"))?;
            changes.push(Change { statement: index, position, element: element.gist_domain(&instances) });
        }
    }
    apply(scop, &changes, &arrays);
    Ok(changes.len())
}

/// The model leaves out where a conditional access cannot happen, and a file need not. `peers` pairs the instances
/// that are one in the file.
fn is_unchanged(step: &Instruction, element: &Map, shape: &Shape, peers: &Map) -> bool {
    let own = step.access().map(|access| peers.then(&access.element).then(&shape.from_model));
    own.is_some_and(|own| own.is_equal(&element.intersect_domain(&own.domain())))
}

/// Narrows the nest to the sizes at which `elements` lie in an array of declared sizes. `None` if there are none.
fn assume_inside(scop: &mut Scop, elements: &Set, array: &Array) -> Option<()> {
    let sizes = array.sizes.iter().enumerate().filter_map(|(at, size)| Some((at, (*size)?)));
    let inside = sizes.fold(elements.universe(), |set, (at, size)| {
        set.lower_bound(Dim::Out, at, 0).upper_bound(Dim::Out, at, size - 1)
    });
    let (outside, possible) = (elements.subtract(&inside).params(), crate::import::possible(scop));
    if !outside.is_empty() {
        (!elements.params().is_subset(&outside)).then_some(())?;
        crate::import::assume(scop, &possible.subtract(&outside));
    }
    Some(())
}

impl Arrays {
    /// Polly numbers arrays and scalars, and declares the arrays, in the order of their first accesses.
    fn of(scop: &mut Scop, file: &File, reading: &Reading) -> Result<Self> {
        let statements = scop.statements();
        let used = reading.statements.keys().flat_map(|&at| entries(scop, statements[at])).map(|entry| entry.array);
        let used: IndexSet<_> = used.collect();
        let mut names = IndexMap::new();
        for (number, name) in used.iter().enumerate() {
            let suffix = if name.ends_with("__phi") { "__phi" } else { "" };
            names.extend([format!("MemRef{number}{suffix}"), file_name(name)].map(|alias| (alias, name.clone())));
        }
        let mut shapes: IndexMap<_, _> =
            scop.arrays.iter().map(|(name, array)| (name.clone(), Shape::of(name, array))).collect();
        let is_declared = |name: &String| file.arrays.iter().any(|declared| declared.name == file_name(name));
        let nameless = used
            .iter()
            .filter(|name| scop.arrays.get(*name).is_some_and(|array| array.base.is_some()) && !is_declared(name));
        let mut nameless: Vec<_> = nameless.rev().cloned().collect();
        for declared in &file.arrays {
            let own = scop.arrays.keys().find(|name| file_name(name) == declared.name).cloned();
            let is_guess = own.is_none();
            let name = match own.or_else(|| nameless.pop_if(|_| declared.sizes.first().is_some_and(|size| size == "*")))
            {
                Some(name) => name,
                None => add_array(&mut scop.arrays, &declared.name, new_array(declared)?),
            };
            let is_offset = |base| origin(scop, base).is_none_or(|(_, offset)| offset.is_none());
            ensure!(
                !(is_guess && scop.arrays[&name].base.is_some_and(is_offset)),
                "'{}' may start elsewhere than the nest's '{name}', whose address is computed: call it {}",
                declared.field,
                file_name(&name)
            );
            shapes.insert(name.clone(), Shape::agreed(&name, &scop.arrays[&name], declared)?);
            names.insert(declared.name.clone(), name);
        }
        Ok(Self { names, shapes })
    }
}

fn new_array(Declared { field, name, element, sizes }: &Declared) -> Result<Array> {
    let is_identifier = name.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    ensure!(is_identifier, "'{field}.name' must be made of letters, digits and underscores");
    let sizes: Option<Vec<_>> = sizes.iter().map(|size| size.parse().ok().filter(|&size| size > 0).map(Some)).collect();
    let sizes =
        sizes.with_context(|| format!("'{field}.sizes' must be positive numbers, since '{name}' is a new array"))?;
    Ok(Array::allocated(Storage::Nest, *element, sizes))
}

fn touched(scop: &Scop) -> IndexSet<String> {
    scop.statements().iter().flat_map(|statement| statement.touches()).map(|touch| touch.array).collect()
}

fn apply(scop: &mut Scop, changes: &[Change], arrays: &Arrays) {
    let reshaped: IndexSet<_> = changes.iter().filter_map(|change| change.element.name(Dim::Out)).collect();
    scop.arrays.extend(reshaped.iter().map(|name| (name.clone(), arrays.shapes[name].array.clone())));
    let (b, before) = (Builder::before(scop.op), touched(scop));
    for (index, statement) in statements_mut(&mut scop.body).into_iter().enumerate() {
        for access in statement.body.iter_mut().filter_map(Instruction::access_mut) {
            if reshaped.contains(&access.array()) {
                access.element = access.element.then(&arrays.shapes[&access.array()].from_model);
            }
        }
        let mut own: Vec<_> = changes.iter().filter(|change| change.statement == index).collect();
        own.sort_by_key(|change| std::cmp::Reverse(change.position));
        for Change { position, element, .. } in own {
            *statement.body[*position].access_mut().expect("an entry is an access") = Access::new(element.clone());
            if !statement.domain.intersect_params(&scop.assumed).is_subset(&element.domain()) {
                restrict(b, statement, *position, &element.domain());
            }
        }
    }
    // An array of the program's that was never touched is a value that the nest must not overwrite.
    let used = touched(scop);
    scop.arrays.retain(|name, array| used.contains(name) || (array.base.is_some() && !before.contains(name)));
}

/// Makes the access at `position` happen only for instances in `part`. Its operands are computed as before.
fn restrict(b: Builder, statement: &mut Statement, position: usize, part: &Set) {
    let constant =
        |text, kind| Instruction { operation: Operation::Constant(b.attr(text)), operands: Vec::new(), kind };
    let pure = |name: &str, predicate, operands| Instruction {
        operation: Operation::Pure { name: name.into(), predicate },
        operands,
        kind: Scalar::BOOL,
    };
    let (new, earlier) = (|offset| Operand::Local(position + offset), statement.body[position].condition());
    let mut added = vec![
        Instruction { operation: Operation::Value(part.indicator_function()), operands: Vec::new(), kind: Scalar::I64 },
        constant("0 : i64", Scalar::I64),
        pure("arith.cmpi", Some(Predicate::Ne as i64), vec![new(0), new(1)]),
    ];
    if let Some(earlier) = earlier {
        added.extend([constant("false", Scalar::BOOL), pure("arith.select", None, vec![new(2), earlier, new(3)])]);
    }
    for operand in statement.body.iter_mut().flat_map(|step| &mut step.operands) {
        if let Operand::Local(source) = operand
            && *source >= position
        {
            *source += added.len();
        }
    }
    let step = &mut statement.body[position];
    step.operands.truncate(usize::from(step.is_store()));
    step.operands.push(new(added.len() - 1));
    statement.body.splice(position..position, added);
}
