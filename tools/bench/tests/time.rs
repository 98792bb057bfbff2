//! `hedra-bench time`, on a program that reports whatever time and result its flags say.

use hedra_snapshots::Sandbox;

const PROGRAM: &str = r#"// bench: 2
#include <stdio.h>
#include <stdlib.h>
#ifndef RESULT
#define RESULT 1.0
#endif
int main(int argc, char **argv) {
  fputc('x', fopen("runs", "a"));
  printf("took %g s\n%.17g\n", (double)SECONDS * atoi(argv[1]), RESULT);
}
"#;
const TIME: &str = "hedra-bench time --clock stdout-first -c 'slow=clang-22 -DSECONDS=8'";

fn project() -> Sandbox {
    Sandbox::with(&[("a b.c", PROGRAM), ("extra.c", "double extra = 3;")])
}

fn row<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split('|').map(str::trim).filter(|cell| !cell.is_empty()));
    rows.find_map(|mut cells| (cells.next() == Some(name)).then(|| cells.collect())).expect(table)
}

#[test]
fn the_table_has_times_ratios_and_compile_costs() {
    let others = "-c 'quick=clang-22 -DSECONDS=2' -c 'ours=hedra-cc -DSECONDS=1'";
    let report = project().ok(&format!("{TIME} {others} 'a b.c' 'two=\"a b.c\" extra.c -DRESULT=2.0 -- 8'")).stdout;
    let (times, costs) = report.split_once("\n\n").unwrap();
    assert_eq!(row(times, "a b"), ["16000", "4000", "2000", "8.00x", "2.00x", "2.00x", "equal"]);
    assert_eq!(row(times, "geomean"), ["32000", "8000", "4000", "8.00x", "2.00x", "2.00x"]);
    let [seconds, megabytes] = [0, 1].map(|cell| row(costs, "two")[cell].parse::<f64>().unwrap());
    assert!(seconds > 0.0 && (10.0..1000.0).contains(&megabytes), "{costs}");
}

#[test]
fn the_chart_shows_losses_and_keeps_names_as_text() {
    let project = project();
    project.ok(&format!("cp 'a b.c' 'x&y.c'; {TIME} -c 'ours=clang-22 -DSECONDS=16' --chart chart.svg 'x&y.c'"));
    let chart = project.read("chart.svg");
    assert!(chart.contains(">x&amp;y<") && chart.contains(">0.50<") && chart.contains("#d55e00"), "{chart}");
}

#[test]
fn long_programs_run_fewer_times() {
    for (flags, runs) in [("--runs 3", "xxx"), ("--runs 3 --budget 0", "x")] {
        let project = project();
        project.ok(&format!("{TIME} {flags} 'a b.c'"));
        assert_eq!(project.read("runs"), runs);
    }
}

#[test]
fn wrong_outputs_and_failures_show_in_the_table_and_the_exit_status() {
    let project = project();
    let near = format!("{TIME} -c 'near=clang-22 -DSECONDS=1 -DRESULT=1.000001' 'a b.c'");
    assert!(project.run(&near).failed_with("different outputs").stdout.contains("near DIFFERS"));
    assert!(project.ok(&format!("{near} --tolerance 1e-5")).stdout.contains("equal"));
    project.run(&format!("{near} --tolerance 1e-7")).failed_with("different outputs");
    assert!(project.ok(&format!("{near} --compare stderr")).stdout.contains("none to compare"));

    let broken = project.run(&format!("{TIME} -c bad=clang-22 -c 'dies=clang-22 -DSECONDS=(abort(),1)' 'a b.c'"));
    assert!(broken.failed_with("bad cannot build a b").stdout.contains("bad FAILED, dies FAILED"));
}

#[test]
fn mistakes_are_explained() {
    let project = project();
    for (arguments, message) in [
        ("-c clang-22 missing.c", "names no file"),
        ("-c clang-22 extra.c extra.c", "two programs are called extra"),
        ("-c no-such-compiler extra.c", "cannot run no-such-compiler"),
        ("-c empty= extra.c", "the command is empty"),
        ("-c 'clang-22 -DSECONDS=1' --clock stderr-last 'a b.c'", "printed no time"),
    ] {
        project.run(&format!("hedra-bench time {arguments}")).failed_with(message);
    }
}

#[test]
fn a_closed_pipe_stops_nothing_and_a_full_disk_is_an_error() {
    let project = project();
    project.ok(&format!("exec 3> >(:); wait $!; {TIME} --chart chart.svg 'a b.c' >&3 2>&3"));
    assert!(project.has("chart.svg"));
    project.run(&format!("{TIME} 'a b.c' >/dev/full")).failed_with("cannot write to stdout");
}
