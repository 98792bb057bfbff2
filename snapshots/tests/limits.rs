//! Generated arithmetic at the integer limits, held against 128-bit arithmetic.

use fastrand::Rng;
use hedra_snapshots::Sandbox;

const LIMIT: i128 = 1 << 32;

/// Calls `f0`, `f1`.. as each line of its input says: the function's number, then seven arguments. Prints whether
/// the nest ran, and the values that it left in `out`.
const MAIN: &str = r#"#include <stdbool.h>
#include <stdio.h>
typedef bool function(long *out, long, long, long, long, long, long, long);
#include "functions.h"
int main(void) {
  long f, x[7], out[5];
  while (scanf("%ld %ld %ld %ld %ld %ld %ld %ld", &f, x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6) == 8) {
    printf("%d", functions[f](out, x[0], x[1], x[2], x[3], x[4], x[5], x[6]));
    for (int at = 0; at < 5; at++) printf(" %ld", out[at]);
    puts("");
  }
}"#;

type Call = (usize, [i128; 7]);

/// Lowers each body, which sees `%out` and `%x0` to `%x6` and defines `%ran`. `None` for a call whose nest did not run.
fn run(bodies: &[String], calls: &[Call]) -> Vec<Option<Vec<i128>>> {
    let arguments: String = (0..7).map(|at| format!(", %x{at}: i64")).collect();
    let function = |(number, body)| {
        format!(
            "llvm.func @f{number}(%out: !llvm.ptr{arguments}) -> i8 {{\n{body}\n%byte = arith.extui %ran : i1 to i8\nllvm.return %byte : i8\n}}\n"
        )
    };
    let names = (0..bodies.len()).map(|number| format!("f{number}")).collect::<Vec<_>>().join(", ");
    let line = |(number, values): &Call| format!("{number} {}\n", values.map(|value| value.to_string()).join(" "));
    let sandbox = Sandbox::with(&[
        ("main.c", MAIN),
        ("functions.h", &format!("function {names}, *functions[] = {{{names}}};")),
        ("nests.mlir", &bodies.iter().enumerate().map(function).collect::<String>()),
        ("calls", &calls.iter().map(line).collect::<String>()),
    ]);
    let passes = "builtin.module(poly-lower-cpu{always},hedra-to-llvm)";
    let printed = sandbox.ok(&format!(
        "hedra-opt nests.mlir --pass-pipeline='{passes}' --emit=llvm -o nests.ll
         clang-22 -O2 -w main.c nests.ll; ./a.out < calls"
    ));
    let outcome = |line: &str| Some(line.strip_prefix("1 ")?.split(' ').map(|word| word.parse().unwrap()).collect());
    let outcomes: Vec<_> = printed.stdout.lines().map(outcome).collect();
    assert_eq!(outcomes.len(), calls.len());
    outcomes
}

/// Near zero, a power of two or a limit.
fn edgy(rng: &mut Rng) -> i128 {
    let centre = rng.choice([0, 0, 0, 0, 100, 1 << 16, 1 << 29, 1 << 31, LIMIT - 2, LIMIT, 1 << 61, 1 << 63]).unwrap();
    ((centre + rng.i128(-2..=2)) * rng.choice([1, 1, -1]).unwrap()).clamp(i64::MIN.into(), i64::MAX.into())
}

/// An expression in isl's syntax, and its value for `[n, m, i]`.
struct Expression(String, Box<dyn Fn([i128; 3]) -> i128>);

fn expression(rng: &mut Rng, height: u32) -> Expression {
    if height == 0 {
        let (at, offset) = (rng.usize(..3), rng.i128(-9..9));
        return Expression(
            format!("({} + {offset})", ["n", "m", "i"][at]),
            Box::new(move |values| values[at] + offset),
        );
    }
    let (Expression(a, x), Expression(b, y)) = (expression(rng, height - 1), expression(rng, height / 2));
    let (by, factor) = (rng.choice([2, 3, 7, 8, 1000]).unwrap(), rng.choice([-1, 3, -5, 1 << 20, 1 << 31]).unwrap());
    match rng.u8(..8) {
        0 => Expression(format!("floor({a} / {by})"), Box::new(move |at| x(at).div_euclid(by))),
        1 => Expression(format!("({a} mod {by})"), Box::new(move |at| x(at).rem_euclid(by))),
        2 => Expression(format!("min({a}, {b})"), Box::new(move |at| x(at).min(y(at)))),
        3 => Expression(format!("max({a}, {b})"), Box::new(move |at| x(at).max(y(at)))),
        4 | 5 => Expression(format!("({factor} * {a})"), Box::new(move |at| factor * x(at))),
        6 => Expression(format!("({a} - {b})"), Box::new(move |at| x(at) - y(at))),
        _ => Expression(format!("({a} + {b})"), Box::new(move |at| x(at) + y(at))),
    }
    .bracketed()
}

impl Expression {
    fn bracketed(self) -> Self {
        Self(format!("({})", self.0), self.1)
    }
}

#[test]
fn an_expression_is_exact_or_its_nest_does_not_run() {
    let rng = &mut Rng::with_seed(1);
    let expressions: Vec<_> = (0..60).map(|number| expression(rng, 2 + number % 2)).collect();
    let body = |(number, Expression(text, _)): (usize, &Expression)| {
        let role = ["sequential", "vector", "unrolled"][number % 3];
        format!(
            r#"%ran = poly.scop "cpu"(%x0, %x1) assuming "[n, m] -> {{ : }}" {{
  poly.array "out" "program" ["8"] of i64 at %out : !llvm.ptr
  poly.loop "{role}" "{{ S[i] -> [(i)] }}" {{
    poly.stmt "{{ S[i] : 0 <= i < 5 }}" order "{{ S[i] -> [i] }}" {{
      %value = poly.value "[n, m] -> {{ S[i] -> [{text}] }}"
      poly.store %value to "{{ S[i] -> out[i] }}" : i64
    }}
  }}
}}"#
        )
    };
    let calls: Vec<Call> = (0..12_000).map(|at| (at % 60, std::array::from_fn(|_| edgy(rng)))).collect();
    let outcomes = run(&expressions.iter().enumerate().map(body).collect::<Vec<_>>(), &calls);
    for (&(number, [n, m, ..]), outcome) in calls.iter().zip(&outcomes) {
        let (Some(values), Expression(text, value)) = (outcome, &expressions[number]) else { continue };
        assert!(n.abs() <= LIMIT && m.abs() <= LIMIT, "{text} ran with n = {n}, m = {m}");
        assert_eq!(*values, (0..5).map(|i| value([n, m, i])).collect::<Vec<_>>(), "{text} with n = {n}, m = {m}");
    }
    assert!(outcomes.iter().flatten().count() > calls.len() / 3, "too few nests ran");
}

/// Copies the corners of a box. The flag `%x6` is never set, so any addresses will do.
const CORNERS: &str = r#"%a = llvm.inttoptr %x4 : i64 to !llvm.ptr
%b = llvm.inttoptr %x5 : i64 to !llvm.ptr
%flag = arith.trunci %x6 : i64 to i1
%ran = poly.scop "cpu"(%x0, %x1, %x2, %x3) assuming "[n, m, s, t] -> { : n > 0 and m > 0 }" {
  poly.array "a" "program" ["8*s", "8"] of i64 at %a : !llvm.ptr
  poly.array "b" "program" ["8*t*s", "8*t"] of i64 at %b : !llvm.ptr
  poly.loop "sequential" "{ S[i, j] -> [(i)] }" {
    poly.loop "sequential" "{ S[i, j] -> [(j)] }" {
      poly.stmt "[n, m] -> { S[i, j] : (i = 0 or i = n) and (j = 0 or j = m) }" order "{ S[i, j] -> [i, j] }" {
        %value = poly.load "{ S[i, j] -> b[i, j] }" if %flag : i64
        poly.store %value to "{ S[i, j] -> a[i, j] }" if %flag : i64
      }
    }
  }
}"#;

#[test]
fn the_guard_passes_no_arrays_that_share_a_byte() {
    let rng = &mut Rng::with_seed(2);
    let offsets = |[n, m, s, t, ..]: [i128; 7]| {
        let corners = [(0, 0), (0, m), (n, 0), (n, m)];
        let wrapped = |i: i128, j: i128| (i as i64).wrapping_mul(s as i64).wrapping_add(j as i64).wrapping_mul(8);
        (corners.map(|(i, j)| wrapped(i, j)), corners.map(|(i, j)| wrapped(i, j).wrapping_mul(t as i64)))
    };
    let call = |_| {
        let mut values = std::array::from_fn(|_| if rng.bool() { rng.i128(-9..30) } else { edgy(rng) });
        let (written, read) = offsets(values);
        // Mostly, some corner of each lies at about one address.
        let (meeting, apart) = (1i64 << 55, rng.choice([0, 0, 7, -7, 8, -8, 1 << 52]).unwrap());
        values[4] = meeting.wrapping_sub(written[rng.usize(..4)]).into();
        values[5] = (meeting + apart).wrapping_sub(read[rng.usize(..4)]).into();
        values[6] = 0;
        (0, values)
    };
    let calls: Vec<Call> = (0..40_000).map(call).collect();
    let outcomes = run(&[CORNERS.into()], &calls);
    for ((_, values), _) in calls.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_some()) {
        let (written, read) = offsets(*values);
        let place = |base: i128| move |offset: i64| offset.wrapping_add(base as i64);
        let all = [written.map(place(values[4])), read.map(place(values[5]))].concat();
        for (at, own) in all[..4].iter().enumerate() {
            let is_apart = |other: &i64| own.wrapping_sub(*other).unsigned_abs() >= 8;
            assert!(all[at + 1..].iter().all(is_apart), "the guard passed {values:?}");
        }
    }
    assert!(outcomes.iter().flatten().count() > 400, "too few nests ran");
}
