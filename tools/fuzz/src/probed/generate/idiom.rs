//! The patterns that the optimization passes match, with random mutations. Unguided generation seldom produces one.

use super::Generator;
use crate::probed::kernel::is_floating_point;
use crate::settings::Target;
use crate::tree::NodeKind::{Expression, Lvalue, Statement};
use crate::tree::{Tree, create_block};

impl Generator {
    pub fn generate_idiom(&mut self) -> Tree {
        let idioms = [
            Self::generate_contraction,
            Self::generate_contraction,
            Self::generate_stencil,
            Self::generate_factorization,
            Self::generate_temporary_row,
            Self::generate_reduction,
            Self::generate_recurrence,
        ];
        self.choose(&idioms)(self)
    }

    fn generate_access(&mut self, array: usize, row: &str, column: &str) -> Tree {
        let array = if self.is_mutated() { self.rng.usize(..4) } else { array };
        let [row, column] = [row, column].map(|index| self.mutate_index(Expression.create_leaf(index)));
        self.generate_element(array, row, column)
    }

    /// A loop that may get an extra statement before or after its body.
    fn generate_idiom_loop(&mut self, first: &str, end: &str, body: impl FnOnce(&mut Self) -> Tree) -> Tree {
        self.generate_loop(Expression.create_leaf(first), Expression.create_leaf(end), |generator| {
            let mut statements = vec![body(generator)];
            if generator.is_mutated() {
                statements.insert(generator.rng.usize(..2), generator.generate_statement());
            } else if generator.is_mutated() && generator.rng.bool() {
                return Statement
                    .create_node("if (@) {\n@}\n", [generator.generate_condition(), create_block(statements)]);
            }
            create_block(statements)
        })
    }

    /// A loop over a size, or over a triangle's part of it.
    fn generate_triangular_loop(&mut self, size: &str, outer: &str, body: impl FnOnce(&mut Self) -> Tree) -> Tree {
        match self.rng.u8(..8) {
            0 => self.generate_idiom_loop(outer, size, body),
            1 => self.generate_idiom_loop("0", &format!("{outer} + 1"), body),
            _ => self.generate_idiom_loop("0", size, body),
        }
    }

    fn generate_accumulation(&mut self, sum: Tree, x: Tree, y: Tree) -> Tree {
        let term = Expression.create_node(self.choose(&["@ * @", "@ * @", "@ * @", "t * @ * @", "(@ + @)"]), [x, y]);
        // Only arithmetic that suits every type will do here.
        if self.rng.u8(..4) == 0 {
            self.generate_update(sum, "double", term)
        } else {
            Statement.create_node("@ += @;\n", [sum, term])
        }
    }

    /// Matrix products in every order and transposition, and convolutions.
    fn generate_contraction(&mut self) -> Tree {
        let [row, column, sum] = self.choose(&[["i", "j", "k"], ["i", "j", "k"], ["i", "k", "j"], ["k", "j", "i"]]);
        let shifted = format!("{column} + {sum}");
        let left = self.choose(&[[row, sum], [row, sum], [sum, row], ["0", sum]]);
        let right = self.choose(&[[sum, column], [sum, column], [column, sum], [row, &shifted]]);
        let (other, scalar) = (self.choose(&[1, 1, 1, 0]), sum == "k" && self.rng.bool());
        let inner = |generator: &mut Self| {
            let products = generator.generate_triangular_loop("p", "i", |generator| {
                let sum = if scalar { Lvalue.create_leaf("s") } else { generator.generate_access(2, row, column) };
                let (x, y) = (
                    generator.generate_access(0, left[0], left[1]),
                    generator.generate_access(other, right[0], right[1]),
                );
                generator.generate_accumulation(sum, x, y)
            });
            if !scalar {
                return products;
            }
            let (result, value) = (generator.generate_access(2, row, column), generator.choose(&["s", "s * t"]));
            let start = if generator.rng.bool() {
                Expression.create_leaf(0)
            } else {
                Expression.create_node("@", [result.clone()])
            };
            create_block([
                Statement.create_node("s = @;\n", [start]),
                products,
                generator.generate_update(result, "double", Expression.create_leaf(value)),
            ])
        };
        self.generate_idiom_loop("0", "n", |generator| generator.generate_triangular_loop("m", "i", inner))
    }

    /// Sweeps in time, over one or two dimensions: in-place, alternating, or with the buffers exchanged.
    fn generate_stencil(&mut self) -> Tree {
        let (flat, variant, steps) = (self.rng.u8(..3) == 0, self.rng.u8(..4), self.choose(&["p", "p", "5"]));
        let sweep = |generator: &mut Self, to, from| {
            let point = |generator: &mut Self| {
                let (row, column) = if flat { ("0", "j") } else { ("j", "k") };
                let mut sum = Expression.create_node("@", [generator.generate_access(from, row, column)]);
                for _ in 0..generator.rng.u8(1..5) {
                    let [row_offset, column_offset] = [(); 2].map(|()| generator.choose(&["", "", " - 1", " + 1"]));
                    let row = if flat { row.into() } else { format!("{row}{row_offset}") };
                    sum = Expression.create_node(
                        "@ + @",
                        [sum, generator.generate_access(from, &row, &format!("{column}{column_offset}"))],
                    );
                }
                let scale = if is_floating_point(generator.signature.scalar) { "* 0.3f" } else { "/ 3" };
                Statement.create_node(format!("@ = (@) {scale};\n"), [generator.generate_access(to, row, column), sum])
            };
            generator.generate_idiom_loop("1", "n - 1", |generator| {
                if flat { point(generator) } else { generator.generate_idiom_loop("1", "m", point) }
            })
        };
        self.generate_idiom_loop("0", steps, |generator| match variant {
            0 => sweep(generator, 0, 0),
            1 => create_block([sweep(generator, 1, 0), generator.generate_swap(0, 1)]),
            _ => create_block([sweep(generator, 1, 0), sweep(generator, 0, 1)]),
        })
    }

    /// Each element from some earlier ones and from another matrix, which may be transposed: line solves and dynamic
    /// programs.
    fn generate_recurrence(&mut self) -> Tree {
        let point = |generator: &mut Self| {
            let [row, column] = generator.choose(&[["i", "j"], ["j", "i"], ["0", "j"]]);
            let mut sum = Expression.create_node("@", [generator.generate_access(1, row, column)]);
            for _ in 0..generator.rng.u8(..4) {
                let [row, column] =
                    generator.choose(&[["i", "j - 1"], ["i", "j - 1"], ["i - 1", "j"], ["i - 1", "j - 1"]]);
                sum = Expression.create_node("@ + @ / 3", [sum, generator.generate_access(0, row, column)]);
            }
            Statement.create_node("@ = @;\n", [generator.generate_access(0, "i", "j"), sum])
        };
        self.generate_idiom_loop("1", "n", |generator| generator.generate_idiom_loop("1", "m", point))
    }

    /// LU and Cholesky factorisation, substitution and all-pairs shortest paths.
    fn generate_factorization(&mut self) -> Tree {
        let target = self.choose(&[0, 0, 1]);
        let step = |generator: &mut Self, [row, column, pivot]: [&str; 3]| {
            let right = generator.choose(&[[pivot, column], [pivot, column], [column, pivot]]);
            let (sum, x, y) = (
                generator.generate_access(target, row, column),
                generator.generate_access(0, row, pivot),
                generator.generate_access(target, right[0], right[1]),
            );
            generator.generate_accumulation(sum, x, y)
        };
        let scale = |generator: &mut Self, row, pivot| {
            Statement.create_node(
                "@ /= 2 + @ * @;\n",
                [
                    generator.generate_access(0, row, pivot),
                    generator.generate_access(0, pivot, pivot),
                    generator.generate_access(0, pivot, pivot),
                ],
            )
        };
        let variant = self.rng.u8(..3);
        self.generate_idiom_loop("0", "n", |generator| match variant {
            0 => generator.generate_idiom_loop("0", "n", |generator| {
                generator.generate_idiom_loop("0", "n", |generator| step(generator, ["j", "k", "i"]))
            }),
            1 => generator.generate_idiom_loop("i + 1", "n", |generator| {
                create_block([
                    scale(generator, "j", "i"),
                    generator.generate_idiom_loop("i + 1", "n", |generator| step(generator, ["j", "k", "i"])),
                ])
            }),
            _ => create_block([
                generator.generate_idiom_loop("0", "i", |generator| {
                    create_block([
                        generator.generate_idiom_loop("0", "j", |generator| step(generator, ["i", "j", "k"])),
                        scale(generator, "i", "j"),
                    ])
                }),
                generator.generate_idiom_loop("i", "n", |generator| {
                    generator.generate_idiom_loop("0", "i", |generator| step(generator, ["i", "j", "k"]))
                }),
            ]),
        })
    }

    /// A matrix reduced to a scalar, a row, a column or the bins of a histogram.
    fn generate_reduction(&mut self) -> Tree {
        let ty = self.signature.arrays[2].element;
        let reduce = |generator: &mut Self| {
            let (total, ty) = match generator.rng.u8(..6) {
                0 => (Lvalue.create_leaf("u"), "unsigned"),
                1 => (Lvalue.create_leaf("s"), generator.signature.scalar),
                2 if generator.target == Target::Cpu || generator.is_mutated() => {
                    let bin = Expression.create_node(
                        generator.choose(&["((int)(9 * @) & 15)", "(uint8_t)(int)@", "(@ > 0)"]),
                        [generator.generate_access(0, "i", "j")],
                    );
                    let row = generator.choose(&["0", "0", "i", "j"]);
                    (generator.generate_element(2, Expression.create_leaf(row), bin), ty)
                }
                _ => {
                    let column = generator.choose(&["0", "i", "j"]);
                    (generator.generate_access(2, "0", column), ty)
                }
            };
            let term = if generator.rng.bool() {
                generator.generate_value(ty, 1)
            } else {
                Expression.create_node(format!("({ty})@"), [generator.generate_access(1, "i", "j")])
            };
            generator.generate_update(total, ty, term)
        };
        self.generate_idiom_loop("0", "n", |generator| {
            generator.generate_triangular_loop("m", "i", |generator| {
                create_block((0..generator.rng.u8(1..3)).map(|_| reduce(generator)).collect::<Vec<_>>())
            })
        })
    }

    /// A row that each outer iteration fills and then uses.
    fn generate_temporary_row(&mut self) -> Tree {
        let (local, ty) = (self.rng.bool(), self.signature.scalar);
        let row = |generator: &mut Self, index| {
            if local {
                Lvalue.create_leaf(format!("temporary[ROW({index})]"))
            } else {
                generator.generate_access(3, "0", index)
            }
        };
        self.generate_idiom_loop("0", "n", |generator| {
            let fill = generator.generate_triangular_loop("m", "i", |generator| {
                Statement.create_node("@ = @;\n", [row(generator, "j"), generator.generate_value(ty, 1)])
            });
            let consume = generator.generate_triangular_loop("m", "i", |generator| {
                generator.generate_triangular_loop("p", "j", |generator| {
                    let (column, index) = (generator.choose(&["j", "k"]), generator.choose(&["j", "j", "k"]));
                    let (sum, x, y) = (
                        generator.generate_access(2, "i", column),
                        row(generator, index),
                        generator.generate_access(1, "j", "k"),
                    );
                    generator.generate_accumulation(sum, x, y)
                })
            });
            create_block([fill, consume])
        })
    }
}
