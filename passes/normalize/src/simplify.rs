//! Splits statements where their affine conditions and subscripts change, and folds what is then constant.
//!
//!   before: S[j] : 0 <= j < n    { y[j] = j > 0 ? x[j - 1] : 0 }
//!   after:  S_0[j] : j = 0       { y[j] = 0 }
//!           S_1[j] : 0 < j < n   { y[j] = x[j - 1] }
//!
//! It also accepts the present accesses as the original ones, and drops stores that change nothing.

use hedra_bridge::{Builder, Pass};
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{
    Instruction, Operand, Operation, Predicate, Scalar, Statement, Storage, replace_statements, transform,
};
use indexmap::IndexSet;

const MOST_PIECES: usize = 18;

pub static SIMPLIFY: Pass = Pass {
    name: "poly-simplify",
    summary: "Split statements on affine conditions, fold constants and drop copies onto themselves",
    options: &[],
    run: |root, _| {
        transform(root, None, "poly-simplify", |scop| {
            if !scop.is_ordered() {
                return;
            }
            let (b, statements) = (Builder::before(scop.op), scop.statements());
            scop.assumed =
                statements.iter().fold(scop.assumed.clone(), |assumed, statement| without_slivers(statement, assumed));
            scop.body = replace_statements(std::mem::take(&mut scop.body), &mut |statement| {
                let mut pieces = statement.split(&regions(&statement, &scop.assumed));
                pieces.iter_mut().for_each(|piece| fold(piece, &scop.assumed, b));
                pieces.into_iter().filter(|piece| !piece.body.is_empty()).collect()
            });
            scop.body = crate::merge::merge_equal_statements(std::mem::take(&mut scop.body), &scop.assumed);
            let used: IndexSet<_> =
                scop.statements().iter().flat_map(|statement| statement.touches()).map(|touch| touch.array).collect();
            scop.arrays.retain(|name, array| array.storage == Storage::Program || used.contains(name));
        })
    },
};

/// Assumes that sizes are too large for both borders to meet, which would take pieces of their own.
fn without_slivers(statement: &Statement, mut assumed: Set) -> Set {
    const SLIVER: i64 = 2;
    let parts = regions(statement, &assumed);
    for (position, name) in assumed.parameter_names().iter().enumerate().filter(|_| parts.len() > 1) {
        let size = PwAff::parameter(name);
        let bounds = |points: &Set| size.intersect_domain(&points.intersect_params(&assumed).params()).bounds();
        let widths = parts.iter().filter_map(|part| bounds(part).1).filter(|&width| width <= SLIVER);
        if let (Some(width), (Some(1..), None)) = (widths.max(), bounds(&statement.domain.universe())) {
            assumed = assumed.lower_bound(Dim::Param, position, width + 1);
        }
    }
    assumed
}

/// Returns true if a piece of `function` recurs along the innermost loop, as for `j % 2 == 0`. A statement for each piece
/// would make a strided pass over memory.
fn is_periodic(function: &PwAff, domain: &Set) -> bool {
    let Some(innermost) = domain.rank().checked_sub(1).filter(|_| function.piece_count() > 1) else { return false };
    let recurs = |piece: Set| {
        let next: Vec<_> = (0..=innermost).map(|at| domain.coordinate(at).offset((at == innermost).into())).collect();
        let successor = Map::from_outputs(domain, &next).named(Dim::Out, &domain.name().unwrap_or_default());
        let points = piece.intersect(domain);
        let run_starts = points.subtract(&points.apply(&successor));
        !run_starts.identity().project_out(Dim::Out, innermost, 1).is_injective()
    };
    let pieces = function.pieces().into_iter().flat_map(|(case, _)| case.pieces());
    pieces.filter(|piece| !piece.remove_divs().is_subset(piece)).any(recurs)
}

/// Convex parts of the domain, in each of which as many functions as possible have one piece.
fn regions(statement: &Statement, assumed: &Set) -> Vec<Set> {
    let functions = statement.body.iter().flat_map(|step| match &step.operation {
        Operation::Value(function) if is_periodic(function, &statement.domain) => Vec::new(),
        Operation::Value(function) => vec![function.clone()],
        _ => step.access().map(|access| access.element.outputs()).unwrap_or_default(),
    });
    let mut regions = vec![statement.domain.intersect_params(assumed)];
    for function in functions.filter(|function| function.piece_count() > 1) {
        let cases: Vec<_> =
            function.pieces().into_iter().map(|(case, _)| case).chain([function.domain().complement()]).collect();
        let parts = regions.iter().flat_map(|region| cases.iter().map(|case| region.intersect(case).coalesce()));
        let parts: Vec<_> =
            parts.flat_map(|part| part.make_disjoint().pieces()).filter(|part| !part.is_empty()).collect();
        if parts.len() <= MOST_PIECES {
            regions = parts;
        }
    }
    regions.iter().map(|region| region.gist_params(assumed)).collect()
}

fn constant(body: &[Instruction], operand: Operand) -> Option<i64> {
    match operand {
        Operand::Local(position) if let Operation::Constant(value) = &body[position].operation => value.as_int(),
        _ => None,
    }
}

fn fold(statement: &mut Statement, assumed: &Set, b: Builder) {
    let domain = statement.domain.intersect_params(assumed);
    let simplest = |function: &PwAff| function.intersect_domain(&domain).coalesce().gist(&domain);
    let literal = |value: i64, kind: Scalar| {
        let text = if kind.is_float() { format!("{value}.0 : {kind}") } else { format!("{value} : {kind}") };
        Instruction { operation: Operation::Constant(b.attr(text)), operands: Vec::new(), kind }
    };
    let (mut results, loops) = (Vec::<Operand>::new(), statement.inner_loops());
    let is_repeated = |position: usize| loops.iter().any(|inner| inner.contains(&position));
    for position in 0..statement.body.len() {
        let (body, mut result) = (&mut statement.body, Operand::Local(position));
        let mut step = body[position].clone();
        for operand in &mut step.operands {
            *operand = if let Operand::Local(earlier) = *operand { results[earlier] } else { *operand };
        }
        let known: Vec<_> = step.operands.iter().map(|&operand| constant(body, operand)).collect();
        match (step.condition().and_then(|condition| constant(body, condition)), &step.operation, &known[..]) {
            (Some(0), ..) | (_, Operation::DomainError, [Some(0)]) => step = literal(0, step.kind),
            (Some(_), ..) if step.index().is_none() && !is_repeated(position) => drop(step.operands.pop()),
            (_, Operation::Call { .. }, [Some(0), ..]) => step = literal(0, step.kind),
            (_, Operation::Call { .. }, [Some(_), ..]) => drop(step.operands.remove(0)),
            (_, Operation::Value(function), _) => {
                let function = simplest(function);
                step = function
                    .as_constant()
                    .map_or(Instruction { operation: Operation::Value(function), ..step }, |value| {
                        literal(value, Scalar::I64)
                    });
            }
            (_, Operation::Pure { name, predicate: Some(code) }, [Some(a), Some(b)])
                if name == "arith.cmpi" && *code == Predicate::Ne as i64 =>
            {
                step = literal((a != b).into(), Scalar::BOOL);
            }
            (_, operation, [Some(condition), ..]) if operation.is("arith.select") => {
                result = step.operands[if *condition != 0 { 1 } else { 2 }]
            }
            _ => {}
        }
        if let Some(access) = step.access_mut() {
            access.was = None;
            if access.element.wrap().piece_count() > 1 || !access.element.domain().complement().is_empty() {
                access.element = access.element.intersect_domain(&domain).coalesce().gist_domain(&domain);
            }
        }
        body[position] = if loops.is_empty() && is_copy_onto_itself(&body[..position], &step, &domain) {
            literal(0, step.kind)
        } else {
            step
        };
        results.push(result);
    }
    for position in 0..statement.body.len() {
        if loops.is_empty() && is_overwritten(&statement.body[position], &statement.body[position + 1..], &domain) {
            statement.body[position] = literal(0, statement.body[position].kind);
        }
    }
    statement.remove_dead_code();
}

fn is_copy_onto_itself(earlier: &[Instruction], step: &Instruction, domain: &Set) -> bool {
    let (Operation::Store(target), Some(&Operand::Local(position))) = (&step.operation, step.operands.first()) else {
        return false;
    };
    let Operation::Load(source) = &earlier[position].operation else { return false };
    let undisturbed = !earlier[position..].iter().any(Instruction::is_store) && earlier[position].condition().is_none();
    undisturbed
        && source.array() == target.array()
        && target.element.intersect_domain(domain).is_subset(&source.element)
}

/// Whether `step` is a store that the same instance repeats before it can read the element.
fn is_overwritten(step: &Instruction, later: &[Instruction], domain: &Set) -> bool {
    let Operation::Store(target) = &step.operation else { return false };
    let element = target.element.intersect_domain(domain);
    let mut same_array =
        later.iter().filter_map(|next| Some((next, next.access().filter(|other| other.array() == target.array())?)));
    let next = same_array.find(|(_, other)| !other.element.is_disjoint(&element));
    next.is_some_and(|(next, other)| next.is_store() && next.condition().is_none() && element.is_subset(&other.element))
}
