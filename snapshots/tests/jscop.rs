//! JSCoP files, our own and Polly's: exported, edited, imported and run.

use hedra_snapshots::{Outcome, Sandbox};

const RAISE: &str = "poly-raise{granularity=scalar-indep}";
const PARTIAL: &str = "clamp___%test---%exit.jscop.partial";
const ROTATED: &str = "mem2reg,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate,indvars),simplifycfg";

fn opt(passes: &str) -> String {
    format!("hedra-opt nests.ll --no-prepare --pass-pipeline='builtin.module({passes})'")
}

/// Builds `ours` from nests.ll as the files have it.
fn import(sandbox: &Sandbox, options: &str) -> Outcome {
    let passes =
        format!("{RAISE},poly-import-jscop{{{options}}},poly-check,poly-lower-cpu{{always trace}},hedra-to-llvm");
    sandbox.run(&format!("{} --emit=llvm -o ours.ll; clang-22 -w ours.ll main.c -o ours", opt(&passes)))
}

/// nests.ll after some of LLVM's `passes`, and `plain`, which runs it as it is.
fn nests(passes: &str) -> Sandbox {
    let sandbox =
        Sandbox::with(&[("nests.c", include_str!("../jscop/nests.c")), ("main.c", include_str!("../jscop/main.c"))]);
    sandbox.ok(&format!(
        "clang-22 -O1 -Xclang -disable-llvm-passes -fno-discard-value-names -S -emit-llvm nests.c -o - |
         opt-22 -passes='{passes}' -S -o nests.ll; clang-22 nests.ll main.c -o plain"
    ));
    sandbox
}

fn polly_exports(sandbox: &Sandbox, flags: &str) {
    sandbox.ok(&format!(
        "opt-22 -passes='polly-custom<export-jscop>' -polly-process-unprofitable {flags} -disable-output nests.ll"
    ));
}

#[track_caller]
fn assert_same_bits(sandbox: &Sandbox) {
    let ours = sandbox.ok("./ours");
    assert!(ours.stdout == sandbox.ok("./plain").stdout);
    for function in ["product", "downward", "skewed", "in_turn", "cleared", "total"] {
        assert!(ours.stderr.contains(&format!("hedra: ran cpu {function} ")), "{}", ours.stderr);
    }
}

fn clamp() -> Sandbox {
    Sandbox::with(&[
        ("nests.ll", include_str!("../passes/poly-import-jscop/clamp.ll")),
        (PARTIAL, include_str!("../passes/poly-import-jscop/clamp___%test---%exit.jscop.partial")),
        ("main.c", include_str!("../jscop/clamp.c")),
    ])
}

#[test]
fn a_region_is_exported_as_polly_exports_it() {
    let sandbox = clamp();
    sandbox.ok(&opt(&format!("{RAISE},poly-export-jscop")));
    let ours = sandbox.read("clamp___%test---%exit.jscop");
    insta::assert_snapshot!(ours);
    polly_exports(&sandbox, "-polly-use-llvm-names");
    let essence = |file: &str| {
        let lines = file.lines().filter(|line| !line.contains("context") && !line.contains("domain"));
        lines.flat_map(str::split_whitespace).collect::<String>()
    };
    assert_eq!(essence(&ours), essence(&sandbox.read("clamp___%test---%exit.jscop")));
}

#[test]
fn a_partial_write_stores_the_exit_phi_of_a_region_only_where_it_is_defined() {
    let sandbox = clamp();
    assert!(import(&sandbox, "postfix=partial").succeeded().stderr.contains("a new order, 2 changed accesses"));
    let run = sandbox.ok("./ours 8");
    assert_eq!((&*run.stdout, run.stderr.contains("ran cpu clamp")), ("70 -99 72 9 74 -95 76 21 78 79 ", true));
    // Outside the file's context, the original loop runs.
    let run = sandbox.ok("./ours 1001");
    assert_eq!((&*run.stdout, run.stderr.contains("ran original")), ("70 -99 6 9 -96 -95 18 21 0 0 ", true));
}

#[test]
fn a_new_array_lets_a_loop_be_distributed() {
    let sandbox = clamp();
    let new = r#"s/"MemRef_out", "sizes.*/&, { "name": "MemRef_new", "sizes": ["3", "2"], "type": "i32" }/"#;
    let moves = r"s/MemRef_out\[1 + i0\] : i0 mod 2 = 0/NEW/; /read/s/MemRef_out\[1 + i0\]/NEW/; s/NEW/MemRef_new[floor(i0\/2), i0 mod 2]/";
    sandbox.ok(&format!("sed -i '{new}; {moves}' '{PARTIAL}'"));
    import(&sandbox, "postfix=partial").succeeded();
    let run = sandbox.ok("./ours 7");
    assert_eq!((&*run.stdout, run.stderr.contains("ran cpu clamp")), ("70 -99 6 9 -96 -95 18 77 78 79 ", true));
    // One more iteration would not fit in it.
    assert!(sandbox.ok("./ours 8").stderr.contains("ran original"));
}

#[test]
fn pollys_files_import_unchanged() {
    for passes in ["mem2reg", ROTATED] {
        for flags in ["", "-polly-use-llvm-names"] {
            let sandbox = nests(passes);
            polly_exports(&sandbox, flags);
            let remarks = import(&sandbox, "").succeeded().stderr;
            let files = sandbox.ok("ls *.jscop").stdout.lines().count();
            assert!(files >= 6 && remarks.matches("the same order, 0 changed accesses").count() == files, "{remarks}");
            assert_same_bits(&sandbox);
        }
    }
}

#[test]
fn our_own_files_import_at_any_granularity_and_after_scheduling() {
    for before in ["poly-raise{always}", "poly-raise{granularity=bb}", "poly-raise{always},poly-schedule"] {
        let sandbox = nests(ROTATED);
        sandbox.ok(&format!("mkdir files; {}", opt(&format!("{before},poly-export-jscop{{dir=files postfix=new}}"))));
        let raise = before.split(',').next().unwrap();
        let passes =
            format!("{raise},poly-import-jscop{{dir=files postfix=new}},poly-lower-cpu{{always trace}},hedra-to-llvm");
        let built = sandbox.ok(&format!("{} --emit=llvm -o ours.ll; clang-22 ours.ll main.c -o ours", opt(&passes)));
        assert_eq!(built.stderr.matches("0 changed accesses").count(), 6, "{}", built.stderr);
        assert_same_bits(&sandbox);
    }
}

#[test]
fn a_schedule_is_taken_if_it_keeps_every_dependence() {
    let sandbox = nests("mem2reg");
    polly_exports(&sandbox, "-polly-use-llvm-names");
    let reschedule = |times| {
        sandbox.ok(&format!(r"sed -i -E '/schedule/s/-> \[[^]]*\] }}/-> [{times}] }}/' skewed___*"));
        import(&sandbox, "")
    };
    for legal in ["i0 + i1, i0", r"floor(i0\/4), floor((i0 + i1)\/4), i0, -i1", "i0"] {
        let remarks = reschedule(legal).succeeded().stderr;
        assert_eq!(remarks.contains("a new order"), legal != "i0", "{remarks}");
        assert_same_bits(&sandbox);
    }
    for illegal in ["i1, i0", "-i0, i1", "0"] {
        reschedule(illegal)
            .failed_with("breaks the read-after-write dependence from Stmt_for_body")
            .failed_with("MemRef_u");
    }
}

#[test]
fn a_changed_subscript_of_a_flattened_array_is_obeyed() {
    let sandbox = nests("mem2reg");
    polly_exports(&sandbox, "-polly-use-llvm-names");
    sandbox.ok(r"sed -i 's/MemRef_B\[[^]]*\]/MemRef_B[24i1 + i2]/' product___*");
    assert!(import(&sandbox, "").succeeded().stderr.contains("1 changed access\n"));
    sandbox.ok(r"sed -i 's/B\[k\]\[j\]/B[j][k]/' nests.c; clang-22 nests.c main.c -o plain");
    assert_same_bits(&sandbox);
}

#[test]
fn a_block_move_may_be_scheduled_but_not_redirected() {
    let sandbox = nests("mem2reg");
    polly_exports(&sandbox, "-polly-use-llvm-names");
    sandbox.ok(r"sed -i -E '/schedule/s/-> \[i0, ([012]),/-> [\1, -i0,/' cleared___*");
    assert!(import(&sandbox, "").succeeded().stderr.contains("a new order"));
    assert_same_bits(&sandbox);
    sandbox.ok("sed -i 's/o0 <= 191/o0 <= 95/' cleared___*");
    import(&sandbox, "").failed_with("'statements[0].accesses[0].relation' cannot change");
}

#[test]
fn a_malformed_file_is_refused_by_field() {
    for (edit, message) in [
        ("1d", "not JSON"),
        ("/context/d", "'context' is missing"),
        ("s/{ : n <= 1000 }/{ [n] }/", "'context' must be a set of parameters"),
        ("s/n <= 1000/n < 0/", "'context' allows none"),
        ("/schedule/s/\\[n\\] \\(.*\\)-i0/[k] \\1k/", "'statements[0].schedule' uses 'k'"),
        ("s/\\[1, i0\\]/[1, i0/", "'statements[1].schedule' must be a map"),
        ("s/\\[1, i0\\]/& : i0 > 3/", "'statements[1].schedule' must give each instance one time"),
        ("s/\"name\": \"Stmt_join\"/\"name\": 7/", "'statements[1].name' must be a string"),
        ("s/0 <= i0 <= n - 2/0 <= i0 <= 5/", "'statements[0].domain' cannot change"),
        ("s/\"read\"/\"load\"/", "'statements[0].accesses[0].kind' must be one of read, write"),
        ("/MemRef_in\\[/d", "'statements[0].accesses' must be of the kinds read, write"),
        ("s/MemRef_in\\[1 + i0/&, 0/", "'statements[0].accesses[0].relation' must give 'MemRef_in' 1 subscripts"),
        ("s/MemRef_in\\[1 + i0\\]/& : i0 > 3/", "'statements[0].accesses[0].relation' is partial"),
        ("s/MemRef_in\\[1 + i0\\]/MemRef_in[any]/", "at most one element"),
        ("s/MemRef_in\\[/MemRef_lost[/", "names 'MemRef_lost', which is not in 'arrays'"),
        ("s/i32/float/", "'arrays[0].type' is not that of 'in'"),
        ("s/i32/quad/", "'arrays[0].type' must be one of"),
        ("s/\"MemRef_in\", \"sizes\": \\[\"\\*/\"MemRef_z\", \"sizes\": [\"-4/", "'arrays[0].sizes' must be positive"),
    ] {
        let sandbox = clamp();
        sandbox.ok(&format!("sed -i '{edit}' '{PARTIAL}'"));
        import(&sandbox, "postfix=partial").failed_with(PARTIAL).failed_with(message);
        assert!(!sandbox.has("ours.ll"), "{edit}");
    }
}

#[test]
fn a_missing_file_is_a_remark_and_a_missing_folder_an_error() {
    let sandbox = clamp();
    assert!(import(&sandbox, "").succeeded().stderr.contains("there is no ./clamp___%test---%exit.jscop"));
    import(&sandbox, "dir=absent").failed_with("cannot read absent");
    sandbox.run(&opt("poly-raise{always},poly-export-jscop{dir=absent}")).failed_with("cannot write absent/");
    sandbox.run(&opt("poly-raise{granularity=store}")).failed_with("use bb or scalar-indep");
}
