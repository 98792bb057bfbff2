//! Random pass pipelines for `--hedra-passes`.

use crate::random::choose;
use fastrand::Rng;

/// Passes that a pipeline is still correct without.
const OPTIONAL_PASSES: [&str; 7] = [
    "poly-simplify",
    "poly-privatize",
    "poly-split",
    "poly-schedule",
    "poly-tile",
    "poly-parallelize",
    "poly-vectorize",
];

/// `passes` is the expansion of hedra-cpu, as `--dump-pass-pipeline` prints it.
pub fn generate_cpu_pipeline(rng: &mut Rng, passes: &str) -> String {
    let sizes = [(); 4].map(|()| choose(rng, &["1", "2", "3", "4", "5", "8", "12", "16", "32", "48"])).join(",");
    let sizes = if rng.u8(..3) > 0 { format!("sizes={sizes}") } else { String::new() };
    let machine = [
        ("vector-bytes", &["8", "16", "32", "64"][..]),
        ("registers", &["8", "12", "16", "32"]),
        ("l2-bytes", &["1024", "4096", "32768"]),
    ];
    let machine = format!("poly-machine{{{}}}", choose_options(rng, &machine));
    let lines = passes.lines().filter_map(|line| line.strip_prefix("  ")).map(|line| line.trim_end_matches(','));
    let kept = lines.filter(|pass| !OPTIONAL_PASSES.contains(pass) || rng.u8(..10) > 0).map(|pass| match pass {
        "poly-raise" => "poly-raise{always}".into(),
        "poly-tile" => format!("poly-tile{{{sizes}}}"),
        "poly-lower-cpu" => "poly-lower-cpu{always trace}".into(),
        _ => pass.to_string(),
    });
    [machine].into_iter().chain(kept).collect::<Vec<_>>().join(",")
}

/// About half of the options, each with one of its values.
fn choose_options(rng: &mut Rng, options: &[(&str, &[&str])]) -> String {
    let mut text = String::new();
    for (name, values) in options {
        text.extend(rng.bool().then(|| format!(" {name}={}", choose(rng, values))));
    }
    text
}

pub fn generate_gpu_pipeline(rng: &mut Rng) -> String {
    let options = [
        ("block", &["4,2", "8,1", "3,5"][..]),
        ("product-block", &["2,2", "4,3", "8,4"]),
        ("registers", &["1,1", "2,3", "4,2"]),
        ("tile", &["1", "3", "8"]),
        ("element-tile", &["2", "3", "4", "8"]),
        ("time-tile", &["1", "2", "3"]),
        ("resident", &["false", "true"]),
        ("max-grid", &["1", "2", "5"]),
    ];
    format!("hedra-cuda{{arch=sim always trace{}}}", choose_options(rng, &options))
}
