//! Fortran syntax.

use super::BoundedProgram;
use super::generator::{Loop, LoopRange, Subscript, format_offset};
use super::signature::{Array, ElementType, FunctionKind, Layout, Usage};
use crate::source::indent_lines;

const COPY_INTERFACE: &str = "interface\n  subroutine copy_bytes(to, from, byte_count) bind(c)\n    \
    type(*) :: to(*), from(*)\n    integer(8), value :: byte_count\n  end subroutine\nend interface\n";

/// Returns the first index, the last index and the step of `source` shifted by `offset`, joined by `separator`.
fn format_shifted_range(source: Loop, lower_bound: i64, offset: i64, separator: &str) -> String {
    let format_first = |margin: i64| (lower_bound + offset + margin).to_string();
    let format_last = |margin: i64| format_offset(source.extent, lower_bound - 1 + offset - margin);
    let (first, last) = (format_first(0), format_last(0));
    match source.range {
        LoopRange::Full => vec![first, last],
        LoopRange::Interior => vec![format_first(1), format_last(1)],
        LoopRange::Downward => vec![last, first, "-1".into()],
        LoopRange::Strided(step) => vec![first, last, step.to_string()],
        LoopRange::Triangle(outer) => vec![first, outer.into()],
        LoopRange::Band(outer) => vec![format!("max({first}, {outer} - 1)"), format!("min({last}, {outer} + 1)")],
    }
    .join(separator)
}

pub fn format_loop_range(source: Loop, lower_bound: i64) -> String {
    format_shifted_range(source, lower_bound, 0, ", ")
}

pub fn format_access(name: &str, subscripts: &[Subscript], lower_bound: i64) -> String {
    let format_subscript = |&Subscript { source, offset }: &Subscript| match source.range {
        _ if !source.is_section => format_offset(source.variable, offset),
        LoopRange::Full => ":".into(),
        _ => format_shifted_range(source, lower_bound, offset, ":"),
    };
    let subscripts: Vec<_> = subscripts.iter().rev().map(format_subscript).collect();
    if subscripts == [":", ":"] { name.into() } else { format!("{name}({})", subscripts.join(", ")) }
}

/// Returns the explicit bounds of `array` in column-major order.
fn format_bounds(array: &Array, lower_bound: i64) -> String {
    let format_dimension = |extent| match lower_bound {
        1 => format!("{extent}"),
        _ => format!("{lower_bound}:{}", format_offset(extent, lower_bound - 1)),
    };
    array.shape.iter().rev().map(format_dimension).collect::<Vec<_>>().join(", ")
}

/// Each part of a program's source that has an entry for each array.
#[derive(Default)]
struct ArrayCode {
    module_variables: String,
    dummy_names: String,
    dummy_declarations: String,
    arguments: String,
    entry_names: String,
    entry_declarations: String,
    copy_in: String,
    copy_out: String,
}

impl ArrayCode {
    fn add_array(&mut self, array: &Array, name: &str, ty: &str, lower_bound: i64) {
        let (bounds, rank) = (format_bounds(array, lower_bound), array.shape.len());
        let repeat_dimension = |dimension: &str| vec![dimension; rank].join(", ");
        let (deferred, assumed) = (repeat_dimension(":"), repeat_dimension(&format!("{lower_bound}:")));
        self.entry_names += &format!(", {name}_data");
        self.entry_declarations += &format!("  {ty} :: {name}_data({bounds})\n");
        let (attribute, shape, argument) = match array.layout {
            Layout::AssumedShape => ("", &assumed, format!("{name}_data")),
            Layout::Contiguous => (", contiguous", &assumed, format!("{name}_data")),
            Layout::ReversedSection => {
                let last = format_offset(array.shape[rank - 1], lower_bound - 1);
                ("", &assumed, format!("{name}_data({last}:{lower_bound}:-1{})", ", :".repeat(rank - 1)))
            }
            Layout::AllocatableDummy | Layout::ModuleAllocatable => {
                let variable =
                    if array.layout == Layout::ModuleAllocatable { name.into() } else { format!("{name}_heap") };
                let byte_count = format!("size({variable}, kind=8) * wp");
                self.module_variables += &format!("{ty}, allocatable :: {variable}({deferred})\n");
                self.copy_in += &format!(
                    "    allocate({variable}({bounds}))\n    call copy_bytes({variable}, {name}_data, {byte_count})\n"
                );
                self.copy_out += &format!(
                    "    call copy_bytes({name}_data, {variable}, {byte_count})\n    deallocate({variable})\n"
                );
                if array.layout == Layout::ModuleAllocatable {
                    return;
                }
                (", allocatable", &deferred, variable)
            }
            _ => ("", &bounds, format!("{name}_data")),
        };
        let intent = if array.usage == Usage::Output { "inout" } else { "in" };
        self.dummy_names += &format!(", {name}");
        self.dummy_declarations += &format!("  {ty}{attribute}, intent({intent}) :: {name}({shape})\n");
        self.arguments += &format!(", {argument}");
    }
}

pub fn render_program(BoundedProgram { seed, signature, body, .. }: &BoundedProgram) -> String {
    let (ty, kind) = match signature.element_type {
        ElementType::Float => ("real(wp)", 4),
        ElementType::Double => ("real(wp)", 8),
        ElementType::Int64 => ("integer(wp)", 8),
    };
    let mut code = ArrayCode::default();
    for (array, name) in signature.list_arrays() {
        code.add_array(array, name, ty, signature.lower_bound);
    }
    let ArrayCode { module_variables, dummy_names, dummy_declarations, arguments, .. } = &code;
    let ArrayCode { entry_names, entry_declarations, copy_in, copy_out, .. } = &code;
    let body = indent_lines(&body.to_string());
    let mut procedures = format!(
        "subroutine compute(n, m, p, alpha, beta, gamma{dummy_names})\n  integer, intent(in) :: n, m, p\n  \
         {ty}, intent(in) :: alpha, beta, gamma\n{dummy_declarations}  {ty} :: s, t\n  integer :: i, j, k, l\n  \
         s = 1\n  t = 1\n{body}end subroutine\n"
    );
    let helpers = [("multiply_add", "x, y, z", "x * y + z"), ("power", "x, y", "x**y")];
    for (name, dummies, value) in helpers.iter().filter(|helper| body.contains(helper.0)) {
        procedures += &format!(
            "elemental {ty} function {name}({dummies})\n  {ty}, intent(in) :: {dummies}\n  {name} = {value}\nend function\n"
        );
    }
    let procedures = match signature.function_kind {
        FunctionKind::Internal => format!("contains\n{procedures}end subroutine\n"),
        _ => format!("end subroutine\n{procedures}"),
    };
    let call = format!("call compute({}{arguments})", signature.list_scalar_arguments().join(", "));
    let (interface, dispatch) = match copy_in.is_empty() {
        true => ("", format!("  if (phase == 1) {call}\n")),
        false => (
            COPY_INTERFACE,
            format!(
                "  if (phase == 0) then\n{copy_in}  else if (phase == 1) then\n    {call}\n  else\n{copy_out}  end if\n"
            ),
        ),
    };
    format!(
        "module program_{seed}\nimplicit none\ninteger, parameter :: wp = {kind}\n{module_variables}{interface}contains\n\
         subroutine kernel_{seed}_phase(phase, n, m, p, alpha, beta, gamma{entry_names}) bind(c)\n  \
         integer :: phase, n, m, p\n  {ty} :: alpha, beta, gamma\n{entry_declarations}{dispatch}{procedures}end module\n\n"
    )
}
