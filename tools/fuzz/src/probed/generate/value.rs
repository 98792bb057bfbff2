//! Subscripts, conditions and arithmetic.

use super::Generator;
use crate::probed::kernel::{ARRAYS, is_floating_point};
use crate::tree::NodeKind::{Expression, Lvalue};
use crate::tree::Tree;

impl Generator {
    pub fn generate_index(&mut self) -> Tree {
        let variable = self.generate_induction_variable();
        match self.rng.u8(..8) {
            0 | 1 => Expression.create_node(self.choose(&["@ + 1", "@ - 1", "@ + 2"]), [variable]),
            _ => self.mutate_index(variable),
        }
    }

    /// Mostly `index` itself.
    pub fn mutate_index(&mut self, index: Tree) -> Tree {
        if !self.is_mutated() {
            return index;
        }
        let unary = ["2 * (@)", "(@) / 2", "(@) % 3", "(@ - 4) / 3", "(@ - 5) % 4", "((@) & 7)", "((@) >> 1)", "@ + 1"];
        let wrapping = ["(uint8_t)(@ + 250)", "(int8_t)(3 * (@))", "MAX(@, 2) - 2", "((@) ^ 1)", "abs((int)(@) - 3)"];
        match self.rng.u8(..8) {
            0..3 => Expression.create_node(self.choose(&unary), [index]),
            3 => Expression.create_node(self.choose(&wrapping), [index]),
            4 | 5 => Expression.create_node(
                self.choose(&["@ + @", "@ + @", "@ - @", "MIN(@, @)"]),
                [index, self.generate_induction_variable()],
            ),
            6 => Expression.create_node(
                self.choose(&["@ + @", "(@ + 1) % @", "MIN(@ + 1, @ - 1)", "-(@) + @"]),
                [index, self.generate_size()],
            ),
            _ => match (0..4).find(|&array| !is_floating_point(self.signature.arrays[array].element)) {
                Some(array) => {
                    Expression.create_node("(@ & 15)", [self.generate_element(array, Expression.create_leaf(0), index)])
                }
                None => Expression.create_leaf(self.rng.u8(..3)),
            },
        }
    }

    pub fn generate_element(&mut self, array: usize, row: Tree, column: Tree) -> Tree {
        self.signature.arrays[array].create_access(ARRAYS[array], row, column, self.rng.u8(..4) / 3)
    }

    /// Returns an array element or a scalar, with its type.
    pub fn generate_lvalue(&mut self) -> (Tree, &'static str) {
        match self.rng.u8(..16) {
            0 | 1 => (Lvalue.create_leaf(self.choose(&["s", "s", "t"])), self.signature.scalar),
            2 => (Lvalue.create_leaf(self.choose(&["u", "v"])), "unsigned"),
            3 => (Lvalue.create_node("temporary[ROW(@)]", [self.generate_index()]), self.signature.scalar),
            _ => {
                let array = self.rng.usize(..4);
                let row = if self.rng.u8(..5) == 0 { Expression.create_leaf(0) } else { self.generate_index() };
                let column = self.generate_index();
                (self.generate_element(array, row, column), self.signature.arrays[array].element)
            }
        }
    }

    pub fn generate_condition(&mut self) -> Tree {
        let relation = format!("@ {} @", self.choose(&["<", "<", "<=", ">", ">=", "==", "!="]));
        match self.rng.u8(..10) {
            0..3 => Expression.create_node(relation, [self.generate_index(), self.generate_index()]),
            3 => Expression.create_node(relation, [self.generate_index(), self.generate_size()]),
            4 => Expression.create_node(relation, [self.generate_index(), Expression.create_leaf(self.rng.u8(..6))]),
            5 => Expression
                .create_node(self.choose(&["(@) % 2", "(@) % 3 == 1", "((@) & 3) == 0"]), [self.generate_index()]),
            6 => Expression.create_node(
                self.choose(&["(@ && @)", "(@ || @)"]),
                [self.generate_condition(), self.generate_condition()],
            ),
            7 => Expression.create_node(relation, [self.generate_lvalue().0, self.generate_lvalue().0]),
            _ => Expression.create_node(self.choose(&["@ > 0", "@ != 0"]), [self.generate_lvalue().0]),
        }
    }

    /// A number to store as `ty`, with operators at most `max_depth` deep.
    pub fn generate_value(&mut self, ty: &str, max_depth: u8) -> Tree {
        let is_float = is_floating_point(ty);
        if max_depth == 0 || self.rng.u8(..4) == 0 {
            return match self.rng.u8(..10) {
                0 => Expression.create_leaf(self.choose(if is_float {
                    &["0.3f", "0.7", "2", "0"]
                } else {
                    &["1", "3", "77u", "0"]
                })),
                1 => Expression.create_node("(@)", [self.generate_index()]),
                _ => self.generate_load(ty),
            };
        }
        let (x, y) = (self.generate_value(ty, max_depth - 1), self.generate_value(ty, max_depth - 1));
        let unary: &[_] = match is_float {
            true => &["sqrt(@)", "sqrtf(fabsf(@))", "fabs(@)", "-(@)", "floor(@)", "(float)(@)", "exp(@)", "(@ / 3)"],
            false => {
                &["(@ >> 2)", "(@ / 3)", "(@ % 5)", "~(@)", "(uint8_t)(@)", "((unsigned)(@) << 3)", "abs((int)(@))"]
            }
        };
        match self.rng.u8(..14) {
            0 => Expression.create_node(self.choose(unary), [x]),
            1 => Expression.create_node("(@ ? @ : @)", [self.generate_condition(), x, y]),
            2 => Expression.create_node(self.choose(&["MIN(@, @)", "MAX(@, @)"]), [x, y]),
            3 if is_float => Expression.create_node("(@ / (1.5f + fabsf(@)))", [x, y]),
            3 => Expression.create_node(self.choose(&["(@ ? @ / @ : 1)", "(@ > 0 ? @ % @ : 1)"]), [y.clone(), x, y]),
            4 if is_float && self.is_mutated() => {
                Expression.create_node(self.choose(&["fma(@, @, t)", "(trunc(@) - rint(@))", "hypot(@, @)"]), [x, y])
            }
            4 if !is_float => Expression.create_node(
                self.choose(&["(@ ^ @)", "(@ & @)", "(@ >> (@ & 7))", "(@ + __builtin_popcount(@))"]),
                [x, y],
            ),
            _ => Expression.create_node(self.choose(&["(@ + @)", "(@ + @)", "(@ - @)", "(@ * @)", "(@ * @)"]), [x, y]),
        }
    }

    fn generate_load(&mut self, ty: &str) -> Tree {
        let (lvalue, loaded_type) = self.generate_lvalue();
        let conversions: &[_] = if is_floating_point(loaded_type) && !is_floating_point(ty) {
            &["(@ > 0)", "(int)(9 * @)"]
        } else {
            &["@"]
        };
        Expression.create_node(self.choose(conversions), [lvalue])
    }
}
