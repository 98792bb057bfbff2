//! Prints a schedule as C-like loops.

use crate::Code;
use crate::instance::Site;
use hedra_bridge::Pass;
use hedra_isl::{Ast, Expr, Operator};
use hedra_poly::{Loop, Role, Scop, transform};

pub static PRINT: Pass = Pass {
    name: "poly-print-loops",
    summary: "Remark on each nest with the loops that its schedule generates",
    options: &[],
    run: |root, _| {
        transform(root, None, "poly-print-loops", |scop| {
            scop.op.location().remark(format!("loops:\n{}", loops_text(scop)).trim_end().replace('\n', "\n  "));
        })
    },
};

pub fn loops_text(scop: &Scop) -> String {
    let (code, mut lines) = (Code::of(scop), Vec::new());
    print(&code, &code.ast, &[], 0, &mut lines);
    lines.join("\n")
}

pub fn show(expr: &Expr) -> String {
    show_within(expr, 0)
}

/// Puts parentheses around an operator that binds less tightly than `outer`.
fn show_within(expr: &Expr, outer: u8) -> String {
    let (operator, operands) = match expr {
        Expr::Int(value) => return value.to_string(),
        Expr::Parameter(name) => return name.clone(),
        Expr::Counter(depth) => return format!("c{depth}"),
        Expr::Op(operator, operands) => (operator, operands),
    };
    // A loop's last value is its bound less 1, and the bound may end in a constant too.
    if let (Operator::Sub, [Expr::Op(Operator::Sub, inner), Expr::Int(second)]) = (operator, &operands[..])
        && let [rest, Expr::Int(first)] = &inner[..]
    {
        return show_within(
            &Expr::Op(Operator::Sub, vec![rest.clone(), Expr::Int(first.saturating_add(*second))]),
            outer,
        );
    }
    let call = |name| format!("{name}({})", operands.iter().map(show).collect::<Vec<_>>().join(", "));
    let (symbol, strength) = match operator {
        Operator::Max => return call("max"),
        Operator::Min => return call("min"),
        Operator::FloorDiv => return call("floor_div"),
        Operator::Select => return call("select"),
        Operator::Neg => return format!("-{}", show_within(&operands[0], 6)),
        Operator::Or => ("||", 1),
        Operator::And => ("&&", 2),
        Operator::Eq => ("==", 3),
        Operator::Le => ("<=", 3),
        Operator::Lt => ("<", 3),
        Operator::Ge => (">=", 3),
        Operator::Gt => (">", 3),
        Operator::Add => ("+", 4),
        Operator::Sub => ("-", 4),
        Operator::Mul => ("*", 5),
        Operator::Div => ("/", 5),
        Operator::Rem => ("%", 5),
    };
    let text = format!("{} {symbol} {}", show_within(&operands[0], strength), show_within(&operands[1], strength + 1));
    if strength < outer { format!("({text})") } else { text }
}

fn print(code: &Code, ast: &Ast, loops: &[&Loop], indent: usize, lines: &mut Vec<String>) {
    let line = |text: String| format!("{}{text}", "  ".repeat(indent));
    match ast {
        Ast::Block(children) => children.iter().for_each(|child| print(code, child, loops, indent, lines)),
        Ast::Mark { name, body } => {
            print(code, body, &[loops, &[code.marked(name)]].concat(), indent, lines);
            lines.extend(code.marked(name).barrier.then(|| line("barrier".into())));
        }
        Ast::For { depth, first, last, step, body } => {
            let role =
                if loops[*depth].role == Role::Sequential { "for".into() } else { loops[*depth].role.to_string() };
            let step = if *step == 1 { String::new() } else { format!(" step {step}") };
            let holds = if loops[*depth].holds { ", in registers" } else { "" };
            lines.push(line(format!("{role} c{depth} = {} to {}{step}{holds}", show(first), show(last))));
            print(code, body, loops, indent + 1, lines);
        }
        Ast::If { condition, then, otherwise } => {
            lines.push(line(format!("if {}", show(condition))));
            print(code, then, loops, indent + 1, lines);
            if let Some(otherwise) = otherwise {
                lines.push(line("else".into()));
                print(code, otherwise, loops, indent + 1, lines);
            }
        }
        Ast::Instance { statement: name, outputs } => {
            let statement = code.statements[name];
            let elements = |stores| {
                let sites = statement.body.iter().zip(Site::all(statement, outputs));
                let sites = sites
                    .filter(|(step, _)| step.access().is_some() && step.is_store() == stores)
                    .flat_map(|(_, site)| site);
                let element = |site: Site| {
                    site.subscripts.iter().fold(site.array, |text, subscript| format!("{text}[{}]", show(subscript)))
                };
                sites.map(element).collect::<Vec<_>>().join(", ")
            };
            lines.push(line(format!("{} = {name}({})", elements(true), elements(false))));
        }
    }
}
