//! Random loop nests. They need not be valid at every size: the probe rejects the calls that are not.

mod idiom;
mod value;

use crate::probed::kernel::{ARRAYS, Kernel, Signature};
use crate::random::{choose, create_rng};
use crate::settings::Target;
use crate::tree::NodeKind::{Expression, Lvalue, Statement};
use crate::tree::{Tree, create_block};
use fastrand::Rng;

const INDUCTION_VARIABLES: [&str; 5] = ["i", "j", "k", "l", "h"];

/// Longer bodies take most of the time, and mostly exceed Hedra's operation limits.
const MAX_BODY_LENGTH: usize = 500;

struct Generator {
    rng: Rng,
    signature: Signature,
    /// How many of [`INDUCTION_VARIABLES`] are in scope.
    depth: usize,
    /// One choice in `mutation_period` deviates from the regular form.
    mutation_period: u32,
    target: Target,
}

/// Fewer nests are offloaded than optimized, so kernels for `Target::Sim` have fewer mutations.
pub fn generate_kernel(seed: u64, target: Target) -> Kernel {
    let mut rng = create_rng(seed);
    let (signature, mutation_period) = (Signature::generate(&mut rng), choose(&mut rng, &[6, 15, 30, 100]));
    let (mutation_period, idiom_eighths) =
        if target == Target::Sim { (3 * mutation_period, 7) } else { (mutation_period, 4) };
    let mut generator = Generator { rng, signature, depth: 0, mutation_period, target };
    loop {
        let nests = (0..generator.choose(&[1, 1, 1, 1, 1, 2])).map(|_| {
            if generator.rng.u8(..8) < idiom_eighths { generator.generate_idiom() } else { generator.generate_nest() }
        });
        let body = create_block(nests.collect::<Vec<_>>());
        if body.to_string().len() <= MAX_BODY_LENGTH {
            return Kernel { seed, body, signature: generator.signature };
        }
    }
}

impl Generator {
    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choose(&mut self.rng, choices)
    }

    fn is_mutated(&mut self) -> bool {
        self.rng.u32(..self.mutation_period) == 0
    }

    fn generate_size(&mut self) -> Tree {
        Expression.create_leaf(self.choose(&["n", "m", "p"]))
    }

    /// Inner induction variables are likelier.
    fn generate_induction_variable(&mut self) -> Tree {
        match self.depth {
            0 => Expression.create_leaf(0),
            depth => Expression.create_leaf(
                INDUCTION_VARIABLES[self.rng.usize(..depth).max(self.rng.usize(..depth).saturating_sub(1))],
            ),
        }
    }

    fn generate_nest(&mut self) -> Tree {
        let (mut first, mut end) = (Expression.create_leaf(self.choose(&[0, 0, 1, 2])), self.generate_size());
        match self.rng.u8(..10) {
            0 if self.depth > 0 => first = self.generate_index(),
            1 if self.depth > 0 => end = self.generate_index(),
            2 => end = Expression.create_leaf(self.choose(&[2, 3, 5, 8, 17, 32])),
            3 => end = Expression.create_node(self.choose(&["@ - 1", "@ + 1", "@ / 2"]), [end]),
            4 if self.is_mutated() => end = Expression.create_node("((int)@ & 15)", [self.generate_lvalue().0]),
            _ if self.is_mutated() => {
                end = Expression
                    .create_node(self.choose(&["MIN(@, @)", "MAX(@, @)", "@ - @"]), [end, self.generate_index()])
            }
            _ => {}
        }
        self.generate_loop(first, end, |generator| {
            create_block(
                (0..generator.choose(&[1, 1, 1, 2, 2, 3])).map(|_| generator.generate_statement()).collect::<Vec<_>>(),
            )
        })
    }

    /// A loop from `first` up to `end`, though a mutated one may have another step or direction.
    fn generate_loop(&mut self, first: Tree, end: Tree, body: impl FnOnce(&mut Self) -> Tree) -> Tree {
        let narrow = self.is_mutated() && self.rng.bool();
        let ty = if narrow { self.choose(&["uint8_t", "int16_t", "unsigned", "long"]) } else { self.signature.size };
        let (i, step) = (INDUCTION_VARIABLES[self.depth], self.choose(&["2", "2", "3", "4", "7", "p + 1"]));
        self.depth += 1;
        let body = body(self);
        self.depth -= 1;
        let (header, bounds) = match if self.is_mutated() || self.is_mutated() { self.rng.u8(..9) } else { u8::MAX } {
            0 | 1 => (format!("for ({ty} {i} = @; {i} < @; {i} += {step})"), [first, end]),
            2 => (format!("for ({ty} {i} = @; {i}-- > @;)"), [end, first]),
            3 => (format!("for (long {i} = (long)(@) - 1; {i} >= (long)(@); {i} -= {step})"), [end, first]),
            4 => (format!("for ({ty} {i} = @; {i} != @; ++{i})"), [first, end]),
            5 => (format!("for ({ty} {i} = @; {i} <= @; {i}++)"), [first, end]),
            6 => {
                return Statement.create_node(
                    format!("{{\n{ty} {i} = @;\ndo {{\n@}} while (++{i} < @);\n}}\n"),
                    [first, body, end],
                );
            }
            7 => {
                let base =
                    self.choose(&["2147483630", "4294967280u", "-2147483647", "32760", "(1L << 32)", "(ld << 25)"]);
                let header = format!("for ({ty} {i}{i} = {base} + @; {i}{i} < {base} + @; {i}{i}++)");
                return Statement
                    .create_node(format!("{header} {{\n{ty} {i} = {i}{i} - {base};\n@}}\n"), [first, end, body]);
            }
            8 => {
                let header = format!("{{\n{ty} {i} = @;\nfor (; {i} < @; {i}++)");
                return Statement.create_node(format!("{header} {{\n@}}\nv += {i};\n}}\n"), [first, end, body]);
            }
            _ => (format!("for ({ty} {i} = @; {i} < @; {i}++)"), [first, end]),
        };
        Statement.create_node(format!("{header} {{\n@}}\n"), [&bounds[..], &[body]].concat())
    }

    fn generate_statement(&mut self) -> Tree {
        if self.rng.usize(..10) < [10, 8, 3, 1, 0, 0][self.depth] {
            return self.generate_nest();
        }
        match self.rng.u8(..12) {
            0 => Statement.create_node("if (@) {\n@}\n", [self.generate_condition(), self.generate_statement()]),
            1 => Statement.create_node(
                "if (@) {\n@} else {\n@}\n",
                [self.generate_condition(), self.generate_assignment(), self.generate_assignment()],
            ),
            2..10 if self.is_mutated() => self.generate_rare_statement(),
            _ => self.generate_assignment(),
        }
    }

    fn generate_rare_statement(&mut self) -> Tree {
        let (x, y) = (self.rng.usize(..4), self.rng.usize(..4));
        let is_compatible = self.signature.arrays[x] == self.signature.arrays[y];
        let bytes = format!("@ * sizeof({})", self.signature.arrays[x].element);
        let mut start = |array| {
            let row = self.generate_induction_variable();
            let element = self.generate_element(array, row, Expression.create_leaf(0)).to_string();
            (format!("SPAN(&{}, {bytes})", &element["AT".len()..]), self.generate_size())
        };
        let ((to, count), (from, _)) = (start(x), start(y));
        match self.rng.u8(..11) {
            0 => Statement.create_node("if (@) continue;\n", [self.generate_condition()]),
            1 => Statement.create_node("if (@) break;\n", [self.generate_condition()]),
            2 => Statement.create_node("if (@ > @ + 20) abort();\n", [self.generate_index(), self.generate_size()]),
            3 => Statement.create_node(format!("memset({to}, 0, {bytes});\n"), vec![count; 2]),
            4 if is_compatible => Statement.create_node(format!("memmove({to}, {from}, {bytes});\n"), vec![count; 3]),
            5 => self.generate_swap(x, y),
            6 => Statement.create_node(
                "switch (@) {\ncase 0:\n@case 1:\n@break;\ndefault:\n@}\n",
                [
                    Expression.create_node("(@) % 3", [self.generate_index()]),
                    self.generate_assignment(),
                    self.generate_assignment(),
                    self.generate_assignment(),
                ],
            ),
            7 => {
                Statement.create_node(self.choose(&["cursor += @;\n", "v += @;\n", "v = @;\n"]), [self.generate_size()])
            }
            8 => {
                let target = self.generate_element(x, Expression.create_leaf(0), Expression.create_leaf("v"));
                Statement
                    .create_node("@ = @;\nv++;\n", [target, self.generate_value(self.signature.arrays[x].element, 1)])
            }
            _ => {
                let ty = self.signature.arrays[3].element;
                Statement.create_node("@ = @;\n", [Lvalue.create_leaf("AT(*cursor++)"), self.generate_value(ty, 2)])
            }
        }
    }

    /// Exchanges two arrays, if their types allow it.
    fn generate_swap(&self, x: usize, y: usize) -> Tree {
        let (is_compatible, x, y) = (self.signature.can_swap(x, y), ARRAYS[x], ARRAYS[y]);
        if is_compatible {
            Statement.create_leaf(format!("{{ void *saved = {x}; {x} = {y}; {y} = saved; }}\n"))
        } else {
            create_block([])
        }
    }

    fn generate_assignment(&mut self) -> Tree {
        let (lvalue, ty) = self.generate_lvalue();
        let value = self.generate_value(ty, 2);
        self.generate_update(lvalue, ty, value)
    }

    fn generate_update(&mut self, lvalue: Tree, ty: &str, value: Tree) -> Tree {
        let operators: &[_] =
            if crate::probed::kernel::is_floating_point(ty) { &["-=", "*="] } else { &["-=", "*=", "^=", "|=", "&="] };
        let operator = self.choose(operators);
        match self.rng.u8(..12) {
            0 => Statement
                .create_node(format!("@ = {}(@, @);\n", self.choose(&["MIN", "MAX"])), [lvalue.clone(), lvalue, value]),
            1 => Statement.create_node("if (@ < @) @ = @;\n", [value.clone(), lvalue.clone(), lvalue, value]),
            2 | 3 => Statement.create_node(format!("@ {operator} @;\n"), [lvalue, value]),
            4..8 => Statement.create_node("@ += @;\n", [lvalue, value]),
            _ => Statement.create_node("@ = @;\n", [lvalue, value]),
        }
    }
}
