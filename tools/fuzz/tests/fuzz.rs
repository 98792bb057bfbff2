//! Quick runs with fixed seeds, and one against a compiler that is wrong on purpose.

use hedra_snapshots::Sandbox;

fn assert_no_failures(flags: &str) {
    let summary = Sandbox::with(&[]).ok(&format!("hedra-fuzz --shrink 0 {flags}")).stdout;
    let percentage: u32 = summary.split('%').next().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    assert!(percentage >= 60, "too few programs reach Hedra's code: {summary}");
}

#[test]
fn random_programs_agree_on_the_cpu() {
    assert_no_failures("--count 40");
}

#[test]
fn random_programs_agree_on_the_simulated_gpu() {
    assert_no_failures("--target sim --seed 40 --count 20");
}

#[test]
fn a_planted_fault_is_found_shrunk_and_kept() {
    let wrong = "#!/bin/sh\nsed -E 's/]\\) [-+]?= /&1 + /' kernels.c > wrong.c\n\
        for word; do shift; case $word in --hedra*) ;; kernels.c) set -- \"$@\" wrong.c;; *) set -- \"$@\" \"$word\";; esac; done\n\
        exec clang-22 \"$@\"";
    let sandbox = Sandbox::with(&[("wrong", wrong)]);
    sandbox.ok("install -D wrong bin/hedra-cc; cp \"$(command -v hedra-fuzz)\" bin");
    let found = sandbox.run("hedra-fuzz --seed 7 --count 1 --shrink 12");
    assert!(!found.success && found.stdout.contains("a wrong result"), "{found:?}");
    sandbox.run("hedra-fuzz --seed 7 --count 1 --shrink 0 --out whole");
    assert!(sandbox.read("fuzz-failures/7/kernels.c").len() < sandbox.read("whole/7/kernels.c").len());
    assert!(sandbox.run("cd fuzz-failures/7; sh run").stdout.contains(" differs"));
    sandbox.ok("rm bin/hedra-cc; cd fuzz-failures/7; sh run");
}

#[test]
fn a_campaign_resumes_from_its_log() {
    let sandbox = Sandbox::with(&[("log", "cpu 0 20 4 12 0\nsim 20 40 0 0 9\n"), ("bad", "cpu 0 20 0 0 0\ncpu 9\n")]);
    let summary = sandbox.ok("hedra-fuzz --count 21 --log log").stdout;
    assert!(summary.starts_with("17 programs, 0 failed"), "{summary}");
    assert!(sandbox.read("log").lines().nth(2).unwrap().starts_with("cpu 20 21 0 "));
    assert_eq!(sandbox.ok("hedra-fuzz --count 0 --log log").stdout, summary);
    sandbox.run("hedra-fuzz --log bad").failed_with("bad:2: not a line");
}

#[test]
fn cxx_programs_match_the_reference() {
    assert_no_failures("--language c++ --seed 30 --count 20");
}

#[test]
fn fortran_programs_match_the_reference() {
    assert_no_failures("--language fortran --seed 30 --count 20");
}

#[test]
fn timing_programs_build_and_give_identical_results() {
    let stdout = Sandbox::with(&[]).run("hedra-fuzz --timing --count 6").stdout;
    assert!(stdout.contains("6 programs, "), "{stdout}");
    assert!(!stdout.contains("a wrong result") && !stdout.contains("crash"), "{stdout}");
}
