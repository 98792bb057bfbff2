//! Describes each model in a remark of one line, `model: JSON`, from which the drivers make their reports.
//!
//! Gives facts and leaves the wording to `hedra-report`. Changes nothing, so a report never alters a program.

mod data;
mod picture;
mod plane;
mod spelling;

use anyhow::Result;
use hedra_bridge::{Op, Options, Pass};
use hedra_deps::Dependences;
use hedra_isl::{Dim, PwAff, attempt};
use hedra_poly::{BUDGET, Loop, Node, Role, Scop, Statement, Storage, function_of};
use indexmap::IndexMap;
use serde_json::{Value, json};
use spelling::Spelling;

pub static DESCRIBE: Pass = Pass {
    name: "poly-describe",
    summary: "Remark on each nest with facts as JSON: with `before`, those of its source form; with `full`, loops and \
              pictures too",
    options: &["full", "before"],
    run,
};

/// A statement below its loops, outermost first.
struct Placed<'a> {
    loops: Vec<&'a Loop>,
    statement: &'a Statement,
}

fn run(root: Op, options: &Options) -> Result<()> {
    let (full, before) = (options.flag("full")?, options.flag("before")?);
    for op in root.find("poly.scop") {
        let scop = Scop::read(op)?;
        // A fact that is too hard to find is left out.
        let fact = |find: &dyn Fn() -> Value| attempt(BUDGET / 4, find).unwrap_or_default();
        let spelling = Spelling::of(&scop);
        let loops =
            || if full { fact(&|| spelling.apply(&hedra_loops::loops_text(&scop)).into()) } else { Value::Null };
        let placed = placed(&scop.body, &[]);
        // The inlined copies of one source nest differ in this.
        let symbol = op.ancestors().find_map(|outer| outer.text("sym_name"));
        let mut facts = json!({ "function": function_of(op), "nest": symbol });
        if before {
            facts["before"] = loops();
            facts["bytes"] = fact(&|| data::bytes(&scop, &spelling));
        } else {
            facts["target"] = scop.target.to_string().into();
            facts["last_line"] = placed.iter().map(|it| line_of(it.statement)).max().into();
            facts["order"] = fact(&|| order(&placed));
            facts["checks"] = fact(&|| data::checks(&scop, &spelling).into());
            facts["dependence"] = fact(&|| blocking_dependence(&scop, &spelling).into());
            facts["after"] = loops();
            if full {
                facts["pictures"] = fact(&|| picture::pictures(&scop, &placed, &spelling).into());
            }
        }
        op.location().remark(format_args!("model: {facts}"));
    }
    Ok(())
}

/// The program's own statements, without those that only fill buffers.
fn placed<'a>(nodes: &'a [Node], outer: &[&'a Loop]) -> Vec<Placed<'a>> {
    let below = |node: &'a Node| match node {
        Node::Loop(inner) => placed(&inner.body, &[outer, &[inner]].concat()),
        Node::Statement(statement) if statement.order.is_some() => vec![Placed { loops: outer.into(), statement }],
        Node::Statement(_) => Vec::new(),
    };
    nodes.iter().flat_map(below).collect()
}

fn line_of(statement: &Statement) -> usize {
    statement.location.file_and_line().map_or(0, |(_, line)| line)
}

/// For each line with a statement of the greatest depth, the new loops in terms of the source's, counted from 1.
fn order(placed: &[Placed]) -> Value {
    let depth = placed.iter().map(|it| it.statement.domain.rank()).max().unwrap_or(0);
    let mut by_line = IndexMap::<usize, Vec<Value>>::new();
    for Placed { loops, statement } in placed.iter().filter(|it| it.statement.domain.rank() == depth) {
        let one = |(band, time): (&&Loop, &PwAff)| {
            let over: Vec<_> = (1..=depth).filter(|level| time.involves_dims(Dim::In, level - 1, 1)).collect();
            (!over.is_empty()).then(|| json!({ "over": over, "role": band.role.to_string(), "tile": band.tile }))
        };
        let (new, known) =
            (loops.iter().zip(&statement.time).filter_map(one).collect::<Vec<_>>(), by_line.entry(line_of(statement)));
        // Of the pieces of a statement, the interior has the most loops.
        let known = known.or_default();
        if new.len() > known.len() {
            *known = new;
        }
    }
    by_line.sort_keys();
    by_line.retain(|_, loops| !loops.is_empty());
    by_line.into_iter().map(|(line, loops)| json!({ "line": line, "loops": loops })).collect()
}

/// If no loop was improved, a dependence that leads from one iteration to a later one.
fn blocking_dependence(scop: &Scop, spelling: &Spelling) -> Option<Value> {
    if scop.body.iter().flat_map(Node::loops).any(|inner| inner.role != Role::Sequential || inner.tile.is_some()) {
        return None;
    }
    let statements = scop.statements();
    let dependences = Dependences::between(&statements, 0, &scop.assumed);
    let backward = dependences.ordering().filter(|dependence| dependence.sink <= dependence.source);
    let deepest = backward.max_by_key(|dependence| statements[dependence.sink].domain.rank())?;
    let (source, sink) = (statements[deepest.source], statements[deepest.sink]);
    let (earlier, later) = (source.touches(), sink.touches());
    let conflict = earlier.iter().find(|first| {
        later.iter().any(|second| {
            first.array == second.array
                && (first.writes || second.writes)
                && !first.elements.meets(&second.elements).is_disjoint(&deepest.pairs)
        })
    })?;
    let adds = |(_, store): (usize, usize)| {
        sink.body[store]
            .inputs()
            .take(1)
            .any(|last| ["arith.addf", "math.fma"].iter().any(|op| sink.body[last].operation.is(op)))
    };
    let is_float_sum = sink.update().is_some_and(adds) && !conflict.elements.is_injective();
    // What is not the program's array is one of its variables, whose name is lost.
    let array = Some(&conflict.array).filter(|name| scop.arrays[*name].storage == Storage::Program);
    let array = array.map(|name| spelling.apply(name));
    Some(json!({ "array": array, "from": line_of(source), "to": line_of(sink), "float_sum": is_float_sum }))
}
