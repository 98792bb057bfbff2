//! C and C++ syntax.

use super::BoundedProgram;
use super::generator::{Loop, LoopRange, Subscript, format_offset};
use super::signature::{Array, COEFFICIENT_NAMES, ElementType, FunctionKind, Layout, SIZE_NAMES, Signature, Usage};
use crate::settings::Language;
use crate::source::indent_lines;

const C_PRELUDE: &str = "#include <math.h>\n#include <stddef.h>\n\
    #define MIN(x, y) ((x) < (y) ? (x) : (y))\n#define MAX(x, y) ((x) > (y) ? (x) : (y))\n";

pub fn format_loop_header(Loop { variable, extent, range, .. }: Loop, ty: &str) -> String {
    let (first, condition, increment) = match range {
        LoopRange::Full => ("0".into(), format!("{variable} < {extent}"), "++".into()),
        LoopRange::Interior if ty == "size_t" => ("1".into(), format!("{variable} + 1 < {extent}"), "++".into()),
        LoopRange::Interior => ("1".into(), format!("{variable} < {extent} - 1"), "++".into()),
        LoopRange::Downward if ty == "size_t" => return format!("for ({ty} {variable} = {extent}; {variable}-- > 0;)"),
        LoopRange::Downward => (format!("{extent} - 1"), format!("{variable} >= 0"), "--".into()),
        LoopRange::Strided(step) => ("0".into(), format!("{variable} < {extent}"), format!(" += {step}")),
        LoopRange::Triangle(outer) => ("0".into(), format!("{variable} <= {outer}"), "++".into()),
        LoopRange::Band(outer) => (
            format!("{outer} > 0 ? {outer} - 1 : 0"),
            format!("{variable} < ({outer} + 2 < {extent} ? {outer} + 2 : {extent})"),
            "++".into(),
        ),
    };
    format!("for ({ty} {variable} = {first}; {condition}; {variable}{increment})")
}

pub fn format_access(name: &str, layout: Layout, subscripts: &[Subscript]) -> String {
    let format_subscript = |subscript: &Subscript| format_offset(subscript.source.variable, subscript.offset);
    let [row, column] = subscripts else { return format!("{name}[{}]", format_subscript(&subscripts[0])) };
    let (row_text, column_text, stride) = (format_subscript(row), format_subscript(column), column.source.extent);
    match layout {
        Layout::Flat | Layout::Span | Layout::Vector if row.offset == 0 => {
            format!("{name}[{row_text} * {stride} + {column_text}]")
        }
        Layout::Flat | Layout::Span | Layout::Vector => format!("{name}[({row_text}) * {stride} + {column_text}]"),
        Layout::MatrixClass => format!("{name}({row_text}, {column_text})"),
        _ => format!("{name}[{row_text}][{column_text}]"),
    }
}

/// Returns the declaration of `array` as a parameter, and its argument made from `arrays[index]`.
fn format_array_parameter(signature: &Signature, index: usize, array: &Array, name: &str) -> (String, String) {
    let qualifier = if array.usage == Usage::Output { "" } else { "const " };
    let restrict = if signature.is_restrict { "__restrict " } else { "" };
    let pointer = format!("arrays[{index}]");
    let format_reference = |ty: &str| (format!("{qualifier}{ty} &{name}"), format!("*static_cast<{ty} *>({pointer})"));
    match array.layout {
        Layout::VariableLength => (format!("{qualifier}T (*{restrict}{name})[{}]", array.shape[1]), pointer),
        Layout::RowPointers | Layout::ShuffledRowPointers => (format!("T **{name}"), pointer),
        Layout::Vector => format_reference("std::vector<T>"),
        Layout::NestedVector => format_reference("std::vector<std::vector<T>>"),
        Layout::MatrixClass => format_reference("Matrix<T>"),
        Layout::Span => {
            let length: Vec<_> = array.shape.iter().map(ToString::to_string).collect();
            let ty = format!("std::span<{qualifier}T>");
            (format!("{ty} {name}"), format!("{ty}(static_cast<T *>({pointer}), {})", length.join(" * ")))
        }
        _ => (format!("{qualifier}T *{restrict}{name}"), format!("(T *){pointer}")),
    }
}

fn render_program(BoundedProgram { seed, signature, body, .. }: &BoundedProgram) -> String {
    let (element_type, pow) = match signature.element_type {
        ElementType::Float => ("float", "powf"),
        ElementType::Double => ("double", "pow"),
        ElementType::Int64 => ("long", "pow"),
    };
    let index_type = signature.index_type;
    let mut parameters: Vec<_> = SIZE_NAMES.map(|name| format!("{index_type} {name}")).into();
    parameters.extend(COEFFICIENT_NAMES.map(|name| format!("T {name}")));
    let mut arguments = signature.list_scalar_arguments();
    for (index, (array, name)) in signature.list_arrays().enumerate() {
        let (parameter, argument) = format_array_parameter(signature, index, array, name);
        parameters.push(parameter);
        arguments.push(argument);
    }
    let (members, parameters, arguments) = (parameters.join("; "), parameters.join(", "), arguments.join(", "));
    let body = indent_lines(&body.to_string());
    let (name, body) = (format!("compute_{seed}"), format!("{{\n  T s = 1, t = 1;\n{body}}}"));
    let call = format!("{name}({arguments})");
    let (definition, call) = match signature.function_kind {
        FunctionKind::Internal => (format!("static void {name}({parameters}) {body}"), call),
        FunctionKind::External => (format!("__attribute__((noinline)) void {name}({parameters}) {body}"), call),
        FunctionKind::Template => (
            format!("#undef T\ntemplate <class T> void {name}({parameters}) {body}\n#define T {element_type}"),
            format!("{name}<T>({arguments})"),
        ),
        FunctionKind::Lambda => {
            (format!("static void {name}({parameters}) {{\nauto run_loops = [&] {body};\nrun_loops();\n}}"), call)
        }
        FunctionKind::Member => (
            format!("namespace {{\nstruct Solver{seed} {{\n{members};\nvoid run_loops() {body}\n}};\n}}"),
            format!("Solver{seed}{{{arguments}}}.run_loops()"),
        ),
    };
    let helpers = [
        ("multiply_add", "T x, T y, T z", "x * y + z".into()),
        ("power", "T x, T exponent", format!("{pow}(x, exponent)")),
    ];
    let (mut definitions, mut cleanup) = (format!("#define T {element_type}\n"), String::from("#undef T\n"));
    for (name, parameters, value) in helpers.iter().filter(|helper| body.contains(helper.0)) {
        definitions += &format!("#define {name} {name}_{seed}\nstatic T {name}({parameters}) {{ return {value}; }}\n");
        cleanup += &format!("#undef {name}\n");
    }
    let linkage = if signature.language == Language::Cxx { "extern \"C\" " } else { "" };
    format!(
        "\n{definitions}{definition}\n\
         {linkage}void kernel_{seed}(const int *sizes, const void *coefficients, void **arrays) {{\n  \
         {index_type} n = sizes[0], m = sizes[1], p = sizes[2];\n  const T *values = (const T *)coefficients;\n  \
         T alpha = values[0], beta = values[1], gamma = values[2];\n  {call};\n}}\n{cleanup}"
    )
}

pub fn render_file(language: Language, programs: &[BoundedProgram]) -> String {
    let prelude = if language == Language::Cxx { "#include \"containers.hpp\"\n" } else { C_PRELUDE };
    prelude.to_string() + &programs.iter().map(render_program).collect::<String>()
}
