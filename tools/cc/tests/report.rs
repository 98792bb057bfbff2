//! `--hedra-report` as text, JSON and HTML.

use hedra_snapshots::Sandbox;
use serde_json::{Value, json};

const CC: &str = "hedra-cc -O3 -march=x86-64-v3 -c";
const MATMUL: &str = include_str!("../../../docs/examples/matmul.c");
const BLOCKED: &str = "void opaque(double);
void calls(int n, double a[n][n]) {\r
\tfor (int i = 0; i < n; i++) for (int j = 0; j < n; j++) opaque(a[i][j]); // x.c:1:1: remark: fake\r
}
double sums(int n, double a[n][n]) {
  double total = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) total += a[i][j];
  return total;
}
";

fn remarks(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    serde_json::from_str::<Value>(&sandbox.read(file)).unwrap()["remarks"].as_array().unwrap().clone()
}

#[test]
fn text_says_what_was_done_and_changes_no_code() {
    let sandbox = Sandbox::with(&[("m.c", MATMUL)]);
    let text = sandbox.ok(&format!("{CC} m.c --hedra-report --hedra-report=r.html")).stderr;
    assert!(text.starts_with("m.c:10:3: remark: nest optimised: "), "{text}");
    for part in [
        "   10 |   for (int i = 0; i < n; i++)\n      |   ^\n      = order: line 13 runs in loops ",
        "= bytes: at most 24 * n * n in, and 8 * n * n out",
        "= checks: 'c' does not overlap 'a' or 'b'",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    sandbox.ok(&format!("{CC} m.c -o quiet.o; cmp m.o quiet.o"));
}

#[test]
fn text_names_the_blocker_and_its_remedy() {
    let sandbox = Sandbox::with(&[("b é.c", BLOCKED)]);
    let text = sandbox.ok(&format!("{CC} b*.c --hedra-report")).stderr;
    for part in [
        "b é.c:3:2: remark: nest left as written: it calls 'opaque'",
        "fake\n      | \t^\n      = help: move the call out of the loop",
        "= blocked: line 8 must wait for an earlier iteration, because of a variable",
        "= help: a float sum keeps its order; -ffast-math",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    assert_eq!(text.lines().filter(|line| !line.starts_with(' ')).count(), 2, "{text}");
    let freed = sandbox.ok(&format!("{CC} b*.c -ffast-math --hedra-report")).stderr;
    assert!(freed.contains(":7:3: remark: nest optimised"), "{freed}");
}

#[test]
fn sizes_and_arrays_have_the_sources_names() {
    let c = "struct M { int rows, cols; double *data; };
        double *fresh(void);
        void f(struct M *m) {
          double *out = fresh();
          for (int i = 0; i < m->rows; i++)
            for (int j = 0; j < m->cols; j++) out[i * m->cols + j] = m->data[i * m->cols + j] * 2;
        }";
    let fortran = "subroutine s(nx, ny, u, v)\n real u(nx, ny), v(nx, ny)
        do j = 1, ny\n do i = 1, nx\n u(i, j) = 2 * v(i, j)\n end do\n end do\n end\n";
    let sandbox = Sandbox::with(&[("m.c", c), ("s.f90", fortran)]);
    let text = sandbox.ok(&format!("{CC} m.c --hedra-report; hedra-fc -O3 -c s.f90 --hedra-report")).stderr;
    for part in ["8 * m.cols * m.rows out", "'out' does not overlap 'm.data'", "4 * nx * ny out", "the rows of 'u'"] {
        assert!(text.contains(part), "{part}\n{text}");
    }
}

#[test]
fn json_covers_every_input_and_target() {
    let sandbox = Sandbox::with(&[("m.c", MATMUL), ("b.c", BLOCKED)]);
    let flags = "--hedra-target=cuda --hedra-report=all.json --hedra-report=%.json";
    assert_eq!(sandbox.ok(&format!("{CC} m.c b.c {flags}; hedra-cc m.o {flags}")).stderr, "");
    let all = remarks(&sandbox, "all.json");
    assert_eq!(all, [remarks(&sandbox, "m.c.json"), remarks(&sandbox, "b.c.json")].concat());
    for target in ["cpu", "gpu"] {
        let product = all.iter().find(|remark| remark["line"] == 10 && remark["target"] == target).unwrap();
        assert_eq!([&product["outcome"], &product["function"]], ["optimised", "multiply"]);
        assert_eq!(product["bytes"], json!({ "read": "24 * n * n", "written": "8 * n * n" }));
        assert_ne!(product["before"].as_str().unwrap(), product["after"].as_str().unwrap());
    }
    assert!(all.iter().any(|remark| remark["file"] == "b.c" && remark["line"] == 3 && remark["help"].is_string()));

    sandbox.ok("hedra-cc -O1 -c m.c --hedra-report=all.json");
    assert_eq!(remarks(&sandbox, "all.json")[0]["help"], "add -O2 or -O3");
    sandbox.run("hedra-cc -c m.c --hedra-report=no/r.json").failed_with("cannot write the report no/r.json");
}

#[test]
fn sources_of_the_same_name_get_separate_reports() {
    let sandbox = Sandbox::with(&[("m.c", MATMUL), ("b.c", BLOCKED)]);
    sandbox
        .ok(&format!("mkdir a b; mv m.c a/k.c; mv b.c b/k.c; for f in ?/k.c; do {CC} $f --hedra-report=%.json; done"));
    for directory in ["a", "b"] {
        assert_eq!(remarks(&sandbox, &format!("{directory}#k.c.json"))[0]["file"], format!("{directory}/k.c"));
    }
}

#[test]
fn in_a_browser_the_source_stays_text_beside_its_pictures() {
    const MARKUP: &str = "</a></pre><script>document.title = 'ran' + 1</script><img src=x> &lt; &amp \"";
    let heat = include_str!("../../../docs/examples/heat.c").replace("t++) {", &format!("t++) {{ // {MARKUP}"));
    let sandbox = Sandbox::with(&[("<b>&amp;.c", &format!("{heat}// {MARKUP}\n"))]);
    sandbox.ok(&format!("{CC} *.c --hedra-report=r.html"));
    let dom = sandbox.ok("HOME=$PWD TMPDIR=/tmp timeout 100 chromium --headless --no-sandbox --disable-gpu \
        --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --dump-dom r.html");
    let dom = dom.stdout;
    let shown = MARKUP.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    assert_eq!(dom.matches(&shown).count(), 2, "{dom}");
    assert!(dom.contains("<h2>&lt;b&gt;&amp;amp;.c</h2>"));
    for absent in ["<script", "<img", "ran1", "http:", "https:"] {
        assert!(!dom.contains(absent), "{absent}");
    }
    for present in
        ["<a class=\"optimised\" href=\"#nest0\">", "<circle", "<line", "is a tile", "Loops before", "Loops after"]
    {
        assert!(dom.contains(present), "{present}");
    }
}
