//! What a campaign tests, and the compiler flags of each batch.

use crate::pipeline::{generate_cpu_pipeline, generate_gpu_pipeline};
use crate::random::{choose, create_rng};
use clap::{Args, ValueEnum};
use fastrand::Rng;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Target {
    Cpu,
    Sim,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Language {
    C,
    #[value(name = "c++")]
    Cxx,
    Fortran,
}

#[derive(Clone, Copy, Args)]
pub struct Campaign {
    #[arg(long, default_value = "c")]
    pub language: Language,
    #[arg(long, default_value = "cpu")]
    pub target: Target,
    /// Also report programs that take over 1.15 times the reference's time plus 20 ns a call, on 1 or 2 threads
    #[arg(long, conflicts_with = "target")]
    pub timing: bool,
}

/// The campaign's name in the log.
impl fmt::Display for Campaign {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.target {
            _ if self.timing => "timing",
            Target::Cpu => "cpu",
            Target::Sim => "sim",
        })?;
        f.write_str(match self.language {
            Language::C => "",
            Language::Cxx => "-c++",
            Language::Fortran => "-fortran",
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BuildMode {
    /// No Hedra flag.
    Ordinary,
    /// Only `--hedra-trace`.
    Traced,
    /// `--hedra-always`, and often a random pipeline.
    Forced,
}

pub struct Settings {
    pub campaign: Campaign,
    pub mode: BuildMode,
    /// The flags for both compilers.
    pub common_flags: String,
    pub hedra_flags: String,
}

impl Settings {
    /// `passes` is the expansion of hedra-cpu, as `--dump-pass-pipeline` prints it.
    pub fn generate(batch_index: u64, campaign: Campaign, passes: &str) -> Self {
        let rng = &mut create_rng(!batch_index);
        let mode = match batch_index % 16 {
            _ if campaign.timing => BuildMode::Ordinary,
            _ if campaign.target == Target::Sim => BuildMode::Forced,
            6 | 14 => BuildMode::Traced,
            remainder if remainder % 2 == 1 => BuildMode::Ordinary,
            _ => BuildMode::Forced,
        };
        let hedra_flags = match mode {
            BuildMode::Ordinary => String::new(),
            BuildMode::Traced => "--hedra-trace".into(),
            BuildMode::Forced => generate_forced_flags(rng, campaign.target, passes),
        };
        Self { campaign, mode, common_flags: generate_common_flags(rng, campaign.language, mode), hedra_flags }
    }

    /// Returns the prefix of a command that runs the optimized program on the campaign's target.
    pub fn get_device_variable(&self) -> &'static str {
        if self.campaign.target == Target::Sim { "HEDRA_DEVICE=sim " } else { "" }
    }
}

fn generate_common_flags(rng: &mut Rng, language: Language, mode: BuildMode) -> String {
    let levels = [
        ("-march=x86-64", true),
        ("-march=x86-64-v2", is_x86_feature_detected!("sse4.2")),
        ("-march=x86-64-v3", is_x86_feature_detected!("avx2")),
        ("-march=x86-64-v4", is_x86_feature_detected!("avx512vl")),
    ];
    let limit_to_host = |level: usize| levels[..=level].iter().rfind(|level| level.1).map_or("", |level| level.0);
    let architecture = match mode {
        BuildMode::Forced => limit_to_host(choose(rng, &[0, 1, 2, 2, 3, 3])),
        _ => choose(rng, &["", limit_to_host(2), "-march=native"]),
    };
    let extra_flags: &[_] = match (language, mode) {
        (Language::Fortran, BuildMode::Forced) => &["", "", "", "-ffp-contract=off", "-fwrapv", "-g"],
        (Language::Fortran, _) => &[""],
        (_, BuildMode::Forced) => &[
            "",
            "",
            "-ffp-contract=off",
            "-ffp-contract=fast",
            "-fno-math-errno",
            "-fwrapv",
            "-fno-strict-aliasing",
            "-g",
        ],
        _ => &["", "", "", "", "-ffp-contract=fast", "-fno-math-errno"],
    };
    format!("-O{} {architecture} {}", choose(rng, &[2, 3]), choose(rng, extra_flags))
}

fn generate_forced_flags(rng: &mut Rng, target: Target, passes: &str) -> String {
    let flags = match target {
        Target::Cpu if rng.u8(..3) == 0 => choose(rng, &["", "", "", "--hedra-threads=off"]).into(),
        Target::Cpu => format!("--hedra-passes='{}'", generate_cpu_pipeline(rng, passes)),
        Target::Sim => {
            format!("--hedra-target=cuda --hedra-gpu-arch=sim --hedra-passes='{}'", generate_gpu_pipeline(rng))
        }
    };
    format!("--hedra-always --hedra-trace {flags}")
}
