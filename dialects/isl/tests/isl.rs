use hedra_isl::{Ast, Expr, Failure, Flow, Map, Operator, Set, UnionMap, attempt};

#[test]
fn a_spent_budget_does_not_fail_later_work() {
    let hard = || Set::new("[n] -> { [i, j] : 0 <= 3i + 5j <= n and 7i - 2j >= 3 and j >= 0 }").lexmax().is_empty();
    assert_eq!(attempt(5, hard), Err(Failure::OverBudget));
    assert_eq!(attempt(0, hard), Ok(false));
}

#[test]
fn bad_text_is_a_failure() {
    assert_eq!(attempt(0, || Set::new("{ [i] : i <").is_empty()), Err(Failure::Invalid));
}

#[test]
fn a_read_sees_the_last_write() {
    let reads = UnionMap::new("{ R[] -> A[] }");
    let flow =
        Flow::of(&reads, &UnionMap::new("{ W[i] -> A[] : 0 <= i < 9 }"), &UnionMap::new("{ W[i] -> [i]; R[] -> [5] }"));
    assert!(flow.sources.is_equal(&UnionMap::new("{ W[4] -> R[] }")));
}

#[test]
fn generated_loops_carry_subscripts() {
    let tree = r#"{ domain: "[n] -> { S[i] : 0 <= i <= n }", child: { mark: "m", child: { schedule: "[{ S[i] -> [(i)] }]" } } }"#;
    let ast = Ast::generate(tree, &Set::new("[n] -> { : }"), &|_| vec![Map::new("{ S[i] -> A[2i] }")]);
    let Ast::For { depth: 0, first: Expr::Int(0), last, step: 1, body } = ast.children()[0].clone() else {
        panic!("{ast:?}")
    };
    assert_eq!(last, Expr::Parameter("n".into()));
    let Ast::Instance { outputs, .. } = *body else { panic!("{body:?}") };
    assert_eq!(outputs, [[Expr::Op(Operator::Mul, vec![Expr::Int(2), Expr::Counter(0)])]]);
}
