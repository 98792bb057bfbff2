//! A kernel's arrays and signature, and the C file that holds kernels.

use crate::random::choose;
use crate::source::indent_lines;
use crate::tree::{NodeKind, Tree};
use fastrand::Rng;

pub const ARRAYS: [&str; 4] = ["a", "b", "c", "d"];

pub fn is_floating_point(ty: &str) -> bool {
    matches!(ty, "float" | "double")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Flat,
    Variable,
    Fixed,
    RowPointers,
    Records,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Array {
    pub element: &'static str,
    pub layout: Layout,
}

impl Array {
    fn declare(&self, name: &str, qualifier: &str) -> String {
        let element = self.element;
        match self.layout {
            Layout::Flat => format!("{element} *{qualifier}{name}"),
            Layout::Variable => format!("{element} (*{qualifier}{name})[ld]"),
            Layout::Fixed => format!("{element} (*{qualifier}{name})[700]"),
            Layout::RowPointers => format!("{element} **{name}"),
            Layout::Records => format!("{element} (*{qualifier}{name})[2]"),
        }
    }

    /// A vector is row 0. Records have the fields 0 and 1.
    pub fn create_access(&self, name: &str, row: Tree, column: Tree, field: u8) -> Tree {
        let template = match self.layout {
            Layout::Flat => format!("AT({name}[(@) * ld + @])"),
            Layout::Variable | Layout::Fixed => format!("AT({name}[@][@])"),
            Layout::RowPointers => format!("AT({name}[ROW(@)][@])"),
            Layout::Records => format!("AT({name}[(@) * ld + @][{field}])"),
        };
        NodeKind::Lvalue.create_node(template, [row, column])
    }

    /// Returns the element type as `struct kernel` encodes it.
    fn get_type_code(&self) -> char {
        match self.element {
            "float" => 'f',
            "double" => 'd',
            "int8_t" | "uint8_t" => '1',
            "int16_t" | "uint16_t" => '2',
            "int" | "unsigned" => '4',
            _ => '8',
        }
    }
}

#[derive(Clone)]
pub struct Signature {
    pub arrays: [Array; 4],
    /// The type of the scalars `s` and `t` and of the row `temporary`. The scalars `u` and `v` are integers.
    pub scalar: &'static str,
    pub size: &'static str,
    /// Whether `n`, `m` and `p` are globals, which the kernel loads.
    global_sizes: bool,
    restrict: bool,
    returns_scalars: bool,
}

impl Signature {
    pub fn generate(rng: &mut Rng) -> Self {
        use Layout::*;
        let integers = ["int8_t", "uint8_t", "int16_t", "uint16_t", "int", "unsigned", "unsigned", "uint64_t", "long"];
        let ty =
            |rng: &mut Rng| if rng.u8(..3) > 0 { choose(rng, &["float", "double"]) } else { choose(rng, &integers) };
        let layout = |rng: &mut Rng| choose(rng, &[Flat, Flat, Flat, Variable, Variable, Fixed, RowPointers, Records]);
        let common = Array { element: ty(rng), layout: layout(rng) };
        let arrays = ARRAYS.map(|_| Array {
            element: if rng.u8(..6) > 0 { common.element } else { ty(rng) },
            layout: if rng.u8(..8) > 0 { common.layout } else { layout(rng) },
        });
        Self {
            arrays,
            scalar: common.element,
            size: choose(rng, &["int", "int", "int", "int", "long", "long", "unsigned", "size_t"]),
            global_sizes: rng.u8(..8) == 0,
            restrict: rng.u8(..5) == 0,
            returns_scalars: rng.bool(),
        }
    }

    pub fn can_swap(&self, x: usize, y: usize) -> bool {
        self.arrays[x] == self.arrays[y] && !self.restrict
    }
}

#[derive(Clone)]
pub struct Kernel {
    /// Gives the kernel its name and its sizes.
    pub seed: u64,
    pub signature: Signature,
    pub body: Tree,
}

impl Kernel {
    fn render_source(&self) -> String {
        let Self { seed, signature: Signature { arrays, scalar, size, .. }, body } = self;
        let Signature { global_sizes, restrict, returns_scalars, .. } = self.signature;
        let (mut parameters, mut arguments) = (String::new(), String::new());
        for (index, (array, name)) in arrays.iter().zip(ARRAYS).enumerate() {
            parameters += &format!(", {}", array.declare(name, if restrict { "restrict " } else { "" }));
            let field = if array.layout == Layout::RowPointers { "rows" } else { "array" };
            arguments += &format!(", (void *)call->{field}[{index}]");
        }
        let mut body = indent_lines(&body.to_string());
        let mut locals = format!("  {scalar} s = 1, t = 2;\n  unsigned u = 3, v = 4;\n");
        for (name, declaration) in [
            ("temporary", format!("  {scalar} temporary[ROWS] = {{0}};\n")),
            ("cursor", format!("  {} *cursor = (void *){};\n", arrays[3].element, self.get_cursor_origin())),
        ] {
            locals.extend(body.contains(name).then_some(declaration));
        }
        if returns_scalars {
            body += "  result[0] = s, result[1] = t, result[2] = u, result[3] = v;\n";
        }
        let (globals, sizes, set, size_arguments) = if global_sizes {
            let global = format!("VERSIONED(sizes{seed})");
            let names = ["n", "m", "p"].map(|name| format!("#define {name} {global}.{name}\n")).concat();
            let set = format!("{global} = (__typeof__({global})){{call->n, call->m, call->p}}; ");
            (format!("struct {{ {size} n, m, p; }} {global};\n{names}"), String::new(), set, "")
        } else {
            (String::new(), format!("{size} n, {size} m, {size} p, "), String::new(), "call->n, call->m, call->p, ")
        };
        let undefine = if global_sizes { "#undef n\n#undef m\n#undef p\n" } else { "" };
        format!(
            "\n{globals}__attribute__((noinline))\nvoid VERSIONED(kernel{seed})({sizes}{size} ld{parameters}, double *result) {{\n\
             {locals}{body}}}\n{undefine}\
             static void call{seed}(struct call *call) {{ {set}VERSIONED(kernel{seed})({size_arguments}call->ld{arguments}, call->result); }}\n"
        )
    }

    fn get_cursor_origin(&self) -> &str {
        if self.signature.arrays[3].layout == Layout::RowPointers { "d[0]" } else { "d" }
    }

    fn render_table_entry(&self) -> String {
        let types: String = self.signature.arrays.iter().map(Array::get_type_code).collect();
        format!("  {{\"{}{types}\", call{}}},\n", if self.signature.restrict { "" } else { "=" }, self.seed)
    }
}

pub fn render_file(kernels: &[Kernel]) -> String {
    let (sources, entries): (String, String) =
        kernels.iter().map(|kernel| (kernel.render_source(), kernel.render_table_entry())).unzip();
    format!("#include \"kernel.h\"\n{sources}\nconst struct kernel VERSIONED(kernels)[] = {{\n{entries}}};\n")
}
