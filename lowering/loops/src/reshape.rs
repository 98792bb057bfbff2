//! Rewrites the generated loop around a partial register tile so that the tile's shape stays fixed while it runs.

use hedra_isl::{Ast, Expr, Operator};

/// The loop inside the branch that is its body, if its counter does not decide that. Marks may stand between.
pub fn unswitched(header: &Ast) -> Option<Ast> {
    fn innermost(ast: &mut Ast) -> &mut Ast {
        if let Ast::Mark { body, .. } = ast { innermost(body) } else { ast }
    }
    let Ast::For { depth, first, last, step, body } = header else { return None };
    let mut marks = body.clone();
    let Ast::If { condition, then, otherwise } = std::mem::replace(innermost(&mut marks), Ast::Block(Vec::new()))
    else {
        return None;
    };
    let around = |side: Box<Ast>| {
        let mut body = marks.clone();
        *innermost(&mut body) = *side;
        Box::new(Ast::For { depth: *depth, first: first.clone(), last: last.clone(), step: *step, body })
    };
    (!condition.uses(*depth)).then(|| Ast::If { condition, then: around(then), otherwise: otherwise.map(around) })
}

/// Cuts a loop whose counter bounds the `extent` rows of a tile, as on a triangle: the range in which that bound has no
/// effect, and the rest. The flag says whether the first runs first.
pub fn steady_part(header: &Ast, extent: i64) -> Option<(Ast, Ast, bool)> {
    let Ast::For { depth, first, last, step: 1, body } = header else { return None };
    let mut steady = body.clone();
    let Ast::Mark { body: rows, .. } = &mut *steady else { return None };
    let Ast::For { first: low, last: high, .. } = &mut **rows else { return None };
    let (operands, limit, sign) = match (low, high) {
        (_, Expr::Op(Operator::Min, operands)) if operands.iter().any(|it| it.uses(*depth)) => {
            (operands, extent - 1, 1)
        }
        (Expr::Op(Operator::Max, operands), _) => (operands, 0, -1),
        _ => return None,
    };
    let moving = operands.iter_mut().find(|operand| operand.uses(*depth))?;
    let slope = moving.slope(*depth).filter(|slope| slope.abs() == 1)?;
    let mut at_zero = std::mem::replace(moving, Expr::Int(limit));
    at_zero.substitute(&|leaf| (*leaf == Expr::Counter(*depth)).then_some(Expr::Int(0)));

    let op = |operator, a: &Expr, b: Expr| Expr::Op(operator, vec![a.clone(), b]);
    // The counter's value at which the bound meets its limit.
    let meets = op(Operator::Mul, &Expr::Int(slope), op(Operator::Sub, &Expr::Int(limit), at_zero));
    let steady_first = slope * sign < 0;
    let second = op(Operator::Add, &meets, Expr::Int(steady_first.into()));
    let early = [first.clone(), op(Operator::Min, last, op(Operator::Sub, &second, Expr::Int(1)))];
    let late = [op(Operator::Max, first, second), last.clone()];
    let over = |[first, last]: [Expr; 2], body| Ast::For { depth: *depth, first, last, step: 1, body };
    let (own, rest) = if steady_first { (early, late) } else { (late, early) };
    Some((over(own, steady), over(rest, body.clone()), steady_first))
}
