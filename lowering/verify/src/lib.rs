//! Makes a nest run for comparison only: what it writes is recorded and then undone, so the original runs too.
//!
//!   before: ran = scop
//!   after:  hedra_verify_begin(where); ran = guard && (watch each written element; hedra_verify_start() &&
//!                                                      (ran = scop; hedra_verify_stop(ran); ran))
//!
//! Linking then runs the original loops in any case, and `hedra_verify_finish` after them. This pass comes straight
//! after raising, so what is watched does not depend on any pass that is under test.

use anyhow::{Result, ensure};
use hedra_bridge::{Builder, Op, Options, Pass, Value};
use hedra_isl::{Expr, PwAff, Set};
use hedra_loops::{Footprint, Guarded, call, text_constant};
use hedra_poly::{Arith, Bindings, Predicate, Scop, Storage, abandon, function_of, memory};

pub static VERIFY: Pass = Pass {
    name: "poly-verify",
    summary: "Make the program run both versions of each nest, compare them and time them",
    options: &[],
    run,
};

fn run(root: Op, _: &Options) -> Result<()> {
    ensure!(root.is("builtin.module"), "poly-verify must run on a whole module");
    for op in root.find("poly.scop") {
        let b = Builder::before(op);
        ensure!(b.parent().has("hedra.function"), op.error("poly-verify takes only nests that came from LLVM IR"));
        // The original's stores to a dead array are compared too.
        op.find("poly.array").into_iter().for_each(|array| array.remove_attr("dead"));
        let nest = Scop::read(op)?;
        let is_scattered = |touch: &hedra_poly::Touch| touch.writes && nest.arrays[&touch.array].indexed_by.is_some();
        if nest.statements().iter().flat_map(|statement| statement.touches()).any(|touch| is_scattered(&touch)) {
            abandon(op, "--hedra-verify cannot undo stores through an array of indices");
            continue;
        }
        let (file, line) = op.location().plain().file_and_line().unwrap_or(("?".into(), 0));
        // What raising put before the model, such as a scan of its indices, is part of the new version's time.
        let first = b.at_start(b.parent().body());
        call(first, "hedra_verify_begin", &[c_string(first, &format!("{file}:{line} {}", function_of(op)))], None);
        let twin = Scop::read(b.copy(op))?;
        let ran = hedra_loops::lower(&twin, None, |b, guarded| {
            watch_stores(b, &twin, &guarded);
            let ready = call(b, "hedra_verify_start", &[], Some(b.kind("i32"))).result();
            b.and_then(b.compare(Predicate::Ne, ready, b.zero(ready.kind())), |b| {
                let ran = b.copy(op).result();
                call(b, "hedra_verify_stop", &[b.cast("arith.extui", ran, "i32")], None);
                ran
            })
        })?;
        op.replace_with(&[ran.unwrap_or_else(|| b.boolean(false))]);
    }
    Ok(())
}

fn c_string(b: Builder, text: &str) -> Value {
    text_constant(b, format!("{text}\0").as_bytes())
}

/// Tells the runtime of each element that the nest writes, or may write.
fn watch_stores(b: Builder, nest: &Scop, guarded: &Guarded) {
    let statements = nest.statements();
    let stores: Vec<_> = statements.iter().flat_map(|statement| statement.touches()).filter(|it| it.writes).collect();
    for (name, array) in nest.arrays.iter().filter(|(_, array)| array.storage == Storage::Program) {
        let stores = stores.iter().filter(|store| store.array == *name);
        let is_certain = !array.has_cells() && !stores.clone().any(|store| store.conditional);
        let Some(written) = stores.map(|store| store.elements.range()).reduce(|all, some| all.union(&some)) else {
            continue;
        };
        let span = Footprint::of(b, &guarded.bindings, &written, &nest.assumed);
        let is_written = membership(&written.coalesce(), &nest.assumed);
        b.when(span.touched, |b| {
            each_point(b, &span.ranges, &guarded.bindings, &[], &|b, bindings, subscripts| {
                b.when(bindings.test(b, &is_written), |b| {
                    let cell = guarded.arrays[name].address(b, subscripts.iter().copied());
                    let [least, greatest] = match &array.reach {
                        Some(ends) => ends.each_ref().map(|end| bindings.parameters[end]),
                        None => [0, array.cell - 1].map(|end| b.int(end)),
                    };
                    let start = memory::advance(b, cell, least, array.element);
                    let count = b.max(b.add(b.sub(greatest, least), b.int(1)), b.int(0));
                    let facts = [array.element.bytes(), array.element.is_float().into(), is_certain.into()];
                    let arguments = [[c_string(b, name), start, count], facts.map(|fact| b.int(fact))].concat();
                    call(b, "hedra_verify_watch", &arguments, None);
                })
            })
        });
    }
}

fn subscript_name(dimension: usize) -> String {
    format!("__subscript{dimension}")
}

/// The test of whether the subscripts, as parameters, name one of `elements`.
fn membership(elements: &Set, assumed: &Set) -> Expr {
    let pin = |set: Set, dimension| {
        let subscript = PwAff::parameter(&subscript_name(dimension));
        set.intersect(&set.coordinate(dimension).eq_set(&subscript.on(&set)))
    };
    Expr::of_set(&(0..elements.rank()).fold(elements.clone(), pin).params().compute_divs(), assumed)
}

type Visit<'a> = &'a dyn Fn(Builder, &Bindings, &[Value]);

/// Loops over a box, with its subscripts bound as parameters.
fn each_point(b: Builder, ranges: &[[Value; 2]], bindings: &Bindings, outer: &[Value], visit: Visit) {
    let Some(&[least, greatest]) = ranges.get(outer.len()) else { return visit(b, bindings, outer) };
    b.repeat([least, b.add(greatest, b.int(1)), b.int(1)], &[], |b, subscript, _| {
        let mut bindings = bindings.clone();
        bindings.parameters.insert(subscript_name(outer.len()), subscript);
        each_point(b, ranges, &bindings, &[outer, &[subscript]].concat(), visit);
        Vec::new()
    });
}
