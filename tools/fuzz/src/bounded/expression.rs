//! Arithmetic and conditions. Many forms give other bits if a multiply and an add are fused or folded differently.

use super::generator::{Generator, Loop};
use super::signature::{ElementType, Extent, Usage};
use crate::settings::Language;
use crate::tree::NodeKind::{Lvalue, Value};
use crate::tree::Tree;

impl Generator {
    pub fn generate_literal(&mut self) -> Tree {
        let decimal = self.choose(&["0.3", "0.7", "0.1", "0.45"]);
        Value.create_leaf(self.signature.format_literal(decimal))
    }

    pub fn generate_coefficient(&mut self) -> Tree {
        if self.draw_one_in(3) { self.generate_literal() } else { Value.create_leaf(self.choose(&["alpha", "beta"])) }
    }

    pub fn generate_load_over(&mut self, usage: Usage, loops: &[Loop]) -> Tree {
        let access = self.generate_access(usage, loops);
        let access = self.shift_access(&access);
        Value.create_leaf(self.format_access(&access))
    }

    /// Integer programs never load an output, which bounds their values.
    pub fn generate_load(&mut self) -> Tree {
        let reads_output = !self.is_integer() && !self.is_timed && self.draw_one_in(6);
        let loops = self.choose_index_loops();
        self.generate_load_over(if reads_output { Usage::Output } else { Usage::Input }, &loops)
    }

    /// Returns a value that is invariant in the innermost loop.
    fn generate_invariant(&mut self) -> Tree {
        let outer = self.loops[self.rng.usize(..(self.loops.len() - 1).max(1))];
        if outer.is_section { self.generate_coefficient() } else { self.generate_load_over(Usage::Input, &[outer]) }
    }

    /// Returns an induction variable converted to the element type, most often the innermost one.
    fn generate_induction_value(&mut self) -> Tree {
        let depth = if self.draw_one_in(4) { self.rng.usize(..self.loops.len()) } else { self.loops.len() - 1 };
        let Loop { variable, is_section, .. } = self.loops[depth];
        if is_section {
            return self.generate_coefficient();
        }
        Value.create_leaf(match self.signature.language {
            Language::C => format!("(T)({variable} + 1)"),
            Language::Cxx => format!("static_cast<T>({variable} + 1)"),
            Language::Fortran => format!("real({variable}, wp)"),
        })
    }

    fn generate_operand(&mut self) -> Tree {
        match self.rng.u8(..8) {
            0 => self.generate_coefficient(),
            1 if !self.is_integer() => self.generate_induction_value(),
            _ => self.generate_load(),
        }
    }

    pub fn generate_product(&mut self) -> Tree {
        Value.create_node("@ * @", [self.generate_operand(), self.generate_load()])
    }

    /// Returns the name of the libm function or intrinsic `name` for the element type.
    fn format_function(&self, name: &str) -> String {
        match (self.signature.language, self.signature.element_type) {
            (Language::Fortran, _) => name.replace("fabs", "abs"),
            (Language::Cxx, _) => format!("std::{name}"),
            (Language::C, ElementType::Float) => format!("{name}f"),
            (Language::C, _) => name.into(),
        }
    }

    pub fn generate_libm_call(&mut self, argument: Tree) -> Tree {
        let magnitude = format!("{}(@)", self.format_function("fabs"));
        let template = match self.choose(&["exp", "sin", "cos", "tanh", "sqrt", "log", "pow", "pow"]) {
            "exp" => format!("{}(-{magnitude})", self.format_function("exp")),
            "pow" if self.is_fortran() && self.draw_one_in(3) => format!("(@)**{}", self.rng.u8(2..5)),
            "pow" => format!("power({magnitude}, gamma)"),
            name @ ("sqrt" | "log") => format!("{}(1 + {magnitude})", self.format_function(name)),
            name => format!("{}(@)", self.format_function(name)),
        };
        Value.create_node(template, [argument])
    }

    pub fn generate_extremum(&mut self, left: Tree, right: Tree) -> Tree {
        let name = self.choose(&["min", "max"]);
        let function = match self.signature.language {
            Language::C => name.to_uppercase(),
            Language::Cxx => format!("std::{name}<T>"),
            Language::Fortran => name.into(),
        };
        Value.create_node(format!("{function}(@, @)"), [left, right])
    }

    /// Returns a term that depends on the induction variables alone, which unrolling turns into a constant.
    pub fn generate_foldable_term(&mut self) -> Tree {
        let scaled = Value.create_node("@ * @", [self.generate_coefficient(), self.generate_induction_value()]);
        let affine = Value.create_node("(@ + @)", [scaled, self.generate_coefficient()]);
        let factor = if self.rng.bool() { self.generate_libm_call(affine) } else { affine };
        Value.create_node("@ * @", [factor, self.generate_load()])
    }

    pub fn generate_value(&mut self) -> Tree {
        let has_constant_trip_count =
            self.loops.last().is_some_and(|inner| matches!(inner.extent, Extent::Constant(_)));
        if has_constant_trip_count && !self.is_integer() && !self.draw_one_in(3) {
            return self.generate_foldable_term();
        }
        match self.rng.u8(..if self.is_integer() { 11 } else { 16 }) {
            0 => self.generate_load(),
            1..4 => self.generate_product(),
            4 | 5 => {
                let template = self.choose(&["@ + @", "@ - @"]);
                Value.create_node(template, [self.generate_product(), self.generate_product()])
            }
            6 | 7 => {
                let invariant = Value.create_node("@ * @", [self.generate_coefficient(), self.generate_invariant()]);
                Value.create_node("@ + @", [self.generate_load(), invariant])
            }
            8 => {
                let operands = [self.generate_coefficient(), self.generate_operand(), self.generate_operand()];
                Value.create_node("multiply_add(@, @, @)", operands)
            }
            9 => {
                let (left, right) = (self.generate_product(), self.generate_operand());
                self.generate_extremum(left, right)
            }
            10 => {
                let loops = self.choose_index_loops();
                let (condition, product, other) =
                    (self.generate_mask_condition(&loops), self.generate_product(), self.generate_coefficient());
                if self.is_fortran() {
                    Value.create_node("merge(@, @, @)", [product, other, condition])
                } else {
                    Value.create_node("(@ ? @ : @)", [condition, product, other])
                }
            }
            11 => {
                let (numerator, denominator) = (self.generate_operand(), self.generate_load());
                Value.create_node("@ / (1 + @ * @)", [numerator, denominator.clone(), denominator])
            }
            12 => self.generate_foldable_term(),
            _ => {
                let argument = if self.rng.bool() { self.generate_operand() } else { self.generate_product() };
                Value.create_node("@ * @", [self.generate_libm_call(argument), self.generate_operand()])
            }
        }
    }

    pub fn generate_mask_condition(&mut self, loops: &[Loop]) -> Tree {
        let template = self.choose(&["@ > 0", if self.is_fortran() { "@ /= 0" } else { "@ != 0" }]);
        Lvalue.create_node(template, [self.generate_load_over(Usage::Mask, loops)])
    }

    /// Returns a condition on data or on induction variables. No section may be in scope.
    pub fn generate_condition(&mut self) -> Tree {
        let (outer, inner) = (self.loops[0].variable, self.loops[self.loops.len() - 1].variable);
        let period = self.choose(&[2, 3, 64]);
        match self.rng.u8(..8) {
            0 if self.is_fortran() => Lvalue.create_leaf(format!("mod({inner}, {period}) == 0")),
            0 => Lvalue.create_leaf(format!("{inner} % {period} == 0")),
            1 if outer != inner => Lvalue.create_leaf(format!("{inner} {} {outer}", self.choose(&["<", "==", ">="]))),
            _ => {
                let loops = self.choose_index_loops();
                self.generate_mask_condition(&loops)
            }
        }
    }
}
