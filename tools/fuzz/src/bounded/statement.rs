//! Loop nests and their statements.

use super::generator::{Access, Generator, INDUCTION_VARIABLES, Loop, LoopRange};
use super::signature::{Extent, Usage};
use super::{c_family, fortran};
use crate::tree::NodeKind::{Lvalue, Scope, Statement, Value};
use crate::tree::{Tree, create_block};

impl Generator {
    pub fn generate_nest(&mut self) -> Tree {
        let [n, m, p] = [0, 1, 2].map(Extent::Size);
        let short = Extent::Constant(self.choose(&[2, 3, 3, 4, 5, 8]));
        let extents: &[_] = match self.rng.u8(..16) {
            0..6 => &[n, m],
            6 => &[m, n],
            7 => &[n, n],
            8..11 => &[n, m, p],
            11 => &[n, p, m],
            12 | 13 => &[n, m, short],
            14 => &[n, short],
            _ => &[n, short, m],
        };
        self.generate_loops(extents)
    }

    fn push_loop(&mut self, extent: Extent, is_section: bool) -> Loop {
        let outer = self.loops.iter().find(|outer| outer.extent == extent).map(|outer| outer.variable);
        let range = match (self.rng.u8(..12), outer) {
            (0..4, Some(outer)) if !is_section => LoopRange::Triangle(outer),
            (4..8, Some(outer)) if !is_section => LoopRange::Band(outer),
            _ if matches!(extent, Extent::Constant(_)) => LoopRange::Full,
            (0..3, _) => LoopRange::Interior,
            (3, _) if self.rng.bool() => LoopRange::Downward,
            (3, _) => LoopRange::Strided(self.choose(&[2, 3])),
            _ => LoopRange::Full,
        };
        let new_loop = Loop { variable: INDUCTION_VARIABLES[self.loops.len()], extent, range, is_section };
        self.loops.push(new_loop);
        new_loop
    }

    fn generate_loop(&mut self, extent: Extent, generate_body: impl FnOnce(&mut Self) -> Tree) -> Tree {
        let new_loop = self.push_loop(extent, false);
        let body = generate_body(self);
        self.loops.pop();
        let template = if self.is_fortran() {
            format!(
                "do {} = {}\n@end do\n",
                new_loop.variable,
                fortran::format_loop_range(new_loop, self.signature.lower_bound)
            )
        } else {
            format!("{} {{\n@}}\n", c_family::format_loop_header(new_loop, self.signature.index_type))
        };
        Scope.create_node(template, [body])
    }

    /// Returns loops over `extents`, outermost first, or a statement if there are none.
    fn generate_loops(&mut self, extents: &[Extent]) -> Tree {
        let is_nested = !self.loops.is_empty();
        if is_nested && self.draw_one_in(if self.is_timed { 5 } else { 10 }) {
            let (condition, body) = (self.generate_condition(), self.generate_loops(extents));
            return self.create_conditional(condition, body);
        }
        match *extents {
            [] if self.draw_one_in(5) => create_block([self.generate_statement(), self.generate_statement()]),
            [] => self.generate_statement(),
            [_] | [_, _] if self.is_fortran() && self.draw_one_in(6) => self.generate_array_statement(extents),
            [extent] if self.draw_one_in(4) => self.generate_carried_scalar(extent),
            [extent, ref inner @ ..] => {
                let prologue =
                    if is_nested && self.draw_one_in(8) { self.generate_statement() } else { create_block([]) };
                create_block([prologue, self.generate_loop(extent, |generator| generator.generate_loops(inner))])
            }
        }
    }

    fn create_assignment(&self, target: &str, value: Tree) -> Tree {
        let terminator = if self.is_fortran() { "" } else { ";" };
        Statement.create_node(format!("{target} = @{terminator}\n"), [value])
    }

    fn generate_accumulation(&mut self, target: &str, term: Tree) -> Tree {
        let operator = self.choose(&["+", "+", "+", "-"]);
        if self.is_fortran() {
            self.create_assignment(target, Lvalue.create_node(format!("{target} {operator} @"), [term]))
        } else {
            Statement.create_node(format!("{target} {operator}= @;\n"), [term])
        }
    }

    fn generate_target(&mut self) -> (Access, String) {
        let loops = self.choose_index_loops();
        let access = self.generate_access(Usage::Output, &loops);
        let text = self.format_access(&access);
        (access, text)
    }

    fn generate_statement(&mut self) -> Tree {
        self.record_statement();
        let (access, target) = self.generate_target();
        let is_reduction = access.subscripts.len() < self.loops.len();
        match self.rng.u8(..12) {
            // A product that two sums share, through a scalar or as a common subexpression.
            0 | 1 => {
                let (product, (_, other_target)) = (self.generate_product(), self.generate_target());
                let (definition, term) = match self.rng.bool() {
                    true => (self.create_assignment("t", product), Value.create_leaf("t")),
                    false => (create_block([]), product),
                };
                let first = self.generate_accumulation(&target, term.clone());
                create_block([definition, first, self.generate_accumulation(&other_target, term)])
            }
            // A recurrence or an in-place stencil.
            2 | 3 if !self.is_integer() => {
                let value = self.generate_value();
                self.generate_recurrence(&access, &target, value)
            }
            4 => {
                let value = self.generate_value();
                let extremum = self.generate_extremum(Value.create_leaf(&target), value);
                self.create_assignment(&target, extremum)
            }
            5 if self.is_timed && !self.is_integer() => {
                let (condition, argument) = (self.generate_condition(), self.generate_load());
                let call = self.generate_libm_call(argument);
                self.create_conditional(condition, self.create_assignment(&target, call))
            }
            choice => {
                let value = self.generate_value();
                if is_reduction || choice < 8 {
                    self.generate_accumulation(&target, value)
                } else {
                    self.create_assignment(&target, value)
                }
            }
        }
    }

    /// Assigns `value` plus a damped neighbor of `access` to `target`, which is the text of `access`.
    fn generate_recurrence(&mut self, access: &Access, target: &str, value: Tree) -> Tree {
        let neighbor = self.shift_access(access);
        let operands = [self.generate_literal(), Value.create_leaf(self.format_access(&neighbor)), value];
        self.create_assignment(target, Value.create_node("@ * @ + @", operands))
    }

    fn create_conditional(&self, condition: Tree, body: Tree) -> Tree {
        let template = if self.is_fortran() { "if (@) then\n@end if\n" } else { "if (@) {\n@}\n" };
        Statement.create_node(template, [condition, body])
    }

    /// Returns a loop that carries the scalar `s`: a sum, a running filter, or the previous element.
    fn generate_carried_scalar(&mut self, extent: Extent) -> Tree {
        let initial_value = self.generate_coefficient();
        let is_sum = self.is_integer() || self.rng.bool();
        let inner_loop = self.generate_loop(extent, |generator| {
            generator.record_statement();
            let (value, scalar) = (generator.generate_value(), Value.create_leaf("s"));
            if is_sum {
                return generator.generate_accumulation("s", value);
            }
            let filtered = Value.create_node("@ * @ + @", [generator.generate_literal(), scalar.clone(), value]);
            let (_, target) = generator.generate_target();
            create_block(if generator.rng.bool() {
                [generator.create_assignment("s", filtered), generator.create_assignment(&target, scalar)]
            } else {
                let load = generator.generate_load();
                [generator.create_assignment(&target, filtered), generator.create_assignment("s", load)]
            })
        });
        let mut statements = vec![self.create_assignment("s", initial_value), inner_loop];
        if is_sum {
            let (_, target) = self.generate_target();
            statements.push(self.generate_accumulation(&target, Value.create_leaf("s")));
        }
        create_block(statements)
    }

    /// Returns Fortran array syntax over sections of `extents`: an assignment, `where`, or a reduction intrinsic.
    fn generate_array_statement(&mut self, extents: &[Extent]) -> Tree {
        let depth = self.loops.len();
        let scalar_target = (depth > 0 && self.draw_one_in(3)).then(|| self.generate_target().1);
        let mut loops: Vec<_> = extents.iter().map(|&extent| self.push_loop(extent, true)).collect();
        if loops.len() == 1 && depth > 0 {
            let outer = self.loops[self.rng.usize(..depth)];
            loops.insert(usize::from(self.draw_one_in(5)), outer);
        }
        self.record_statement();
        let statement = if let Some(target) = scalar_target {
            let load = Lvalue.create_node("@", [self.generate_load_over(Usage::Input, &loops)]);
            let (template, factor) = match self.choose(&["sum(@ * (@))", "maxval(@ * (@))", "dot_product(@, @)"]) {
                "dot_product(@, @)" if extents.len() == 1 => {
                    ("dot_product(@, @)", self.generate_load_over(Usage::Input, &loops))
                }
                // `maxval` of an empty section is the most negative integer, and adding it may overflow.
                "maxval(@ * (@))" if !self.is_integer() => ("maxval(@ * (@))", self.generate_value()),
                _ => ("sum(@ * (@))", self.generate_value()),
            };
            self.generate_accumulation(&target, Lvalue.create_node(template, [load, factor]))
        } else {
            self.generate_section_assignment(&loops)
        };
        self.loops.truncate(depth);
        statement
    }

    fn generate_section_assignment(&mut self, loops: &[Loop]) -> Tree {
        let access = self.generate_access(Usage::Output, loops);
        let (target, value) = (self.format_access(&access), self.generate_value());
        let is_matrix = loops.iter().filter(|source| source.is_section).count() == 2;
        match self.rng.u8(..8) {
            0 | 1 => {
                let (mask, other) = (self.generate_mask_condition(loops), self.generate_coefficient());
                let [first, second] = [value, other].map(|value| self.create_assignment(&target, value));
                match self.rng.bool() {
                    true => Scope.create_node("where (@)\n@end where\n", [mask, first]),
                    false => Scope.create_node("where (@)\n@elsewhere\n@end where\n", [mask, first, second]),
                }
            }
            // An overlapping section, which needs a temporary.
            2 | 3 if !self.is_integer() => self.generate_recurrence(&access, &target, value),
            4 if is_matrix => {
                let transposed = self.generate_load_over(Usage::Input, &[loops[1], loops[0]]);
                self.create_assignment(&target, Lvalue.create_node("transpose(@) + @", [transposed, value]))
            }
            5 => self.generate_accumulation(&target, value),
            _ => self.create_assignment(&target, value),
        }
    }
}
