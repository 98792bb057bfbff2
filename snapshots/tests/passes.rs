//! Runs each file under `passes/` through hedra-opt, and snapshots the diagnostics and the output beside it.
//!
//! A file starts with `// pipeline: PASSES` (`;` in LLVM IR). A `// flags:` line adds to hedra-opt's command line.
//! C goes through clang's front end first. MLIR output must read back and print the same.
//! JSCoP files in the same folder can be imported.

use hedra_snapshots::Sandbox;
use std::path::Path;

const FRONT_END: &str = "clang-22 -O2 -march=x86-64-v3 -gline-tables-only -fno-discard-value-names \
    -Xclang -disable-llvm-passes -emit-llvm -c input.c -o input.bc";

fn directive<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.trim_start_matches(['/', ';', ' ']).strip_prefix(name)?.strip_prefix(": "))
}

fn run(path: &Path) -> String {
    let text = std::fs::read_to_string(path).unwrap();
    let mut input = format!("input.{}", path.extension().unwrap().display());
    let sandbox = Sandbox::with(&[(&input, &text)]);
    sandbox.ok(&format!("find '{}' -name '*.jscop*' -exec cp {{}} . ';'", path.parent().unwrap().display()));
    if input == "input.c" {
        sandbox.ok(FRONT_END);
        input = "input.bc".into();
    }
    let (pipeline, flags) = (directive(&text, "pipeline").unwrap(), directive(&text, "flags").unwrap_or_default());
    let opt = "hedra-opt --mlir-print-op-on-diagnostic=false --mlir-elide-resource-strings-if-larger=0";
    let outcome = sandbox.run(&format!("{opt} {input} --pass-pipeline='builtin.module({pipeline})' {flags}"));
    if outcome.success && flags.is_empty() {
        std::fs::write(sandbox.path().join("output.mlir"), &outcome.stdout).unwrap();
        assert_eq!(
            sandbox.ok(&format!("{opt} output.mlir")).stdout.split("{-#").next().map(str::trim),
            outcome.stdout.split("{-#").next().map(str::trim)
        );
    }
    format!("{}{}{}", outcome.stderr, if outcome.success { "" } else { "(failed)\n" }, outcome.stdout)
}

#[test]
fn passes() {
    insta::glob!("../passes", "*/*.{mlir,ll,c}", |path| {
        let filters = vec![
            (r"(?m)^module attributes .*\{$", "module {"),
            (
                r"(, )?(target_cpu|tune_cpu) = \x22[^\x22]*\x22|(, )?target_features = #llvm.target_features<\[[^\]]*\]>",
                "",
            ),
            (r"hedra\.support\.[0-9a-f]{8}", "hedra.support.ABI"),
            (r"(?m)^(!\d+) = !\{i64 \d{10,}\}$", "$1 = SOURCE_LOCATION"),
            (r"(?s)\n*\{-#.*#-\}\n", "\n"),
        ];
        let settings = (path.parent().unwrap(), path.file_stem().unwrap().to_str().unwrap());
        insta::with_settings!({ snapshot_path => settings.0, snapshot_suffix => "", prepend_module_to_snapshot => false, omit_expression => true, filters => filters }, {
            insta::assert_snapshot!(settings.1, run(path));
        });
    });
}
