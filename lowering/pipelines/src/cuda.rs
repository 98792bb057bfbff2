//! The GPU's passes and pipelines.

use crate::cpu;
use anyhow::{Result, bail};
use hedra_bridge::{Options, Pass, Pipeline};

static CUDA: Pipeline = Pipeline {
    name: "hedra-cuda",
    summary: "Optimise loop nests for a GPU, with the CPU version as the fallback, down to the llvm dialect",
    options: &[
        "arch",
        "libdevice",
        "cuda-path",
        "always",
        "trace",
        "threads",
        "vectorize",
        "report",
        "verify",
        "managed",
        "block",
        "copies",
        "element-tile",
        "time-tile",
        "resident",
        "product-block",
        "registers",
        "tile",
        "max-grid",
    ],
    expand: cuda,
};

static GPU_TO_HOST: Pipeline = Pipeline {
    name: "hedra-gpu-to-host",
    summary: "Compile gpu.launch ops to PTX, and the gpu dialect's host ops to runtime calls",
    options: &["arch", "libdevice", "cuda-path"],
    expand: gpu_to_host,
};

pub fn register() {
    for pass in [
        &hedra_gpu_map::libdevice::ALLOW,
        &hedra_gpu_map::CLONE,
        &hedra_normalize::IF_CONVERT,
        &hedra_normalize::ATOMICS,
        &hedra_gpu_map::COPY_INPUTS,
        &hedra_gpu_map::HOIST_FACTORS,
        &hedra_gpu_map::stencil::ASSUME_PERIODS,
        &hedra_gpu_map::MAP,
        &hedra_gpu::LOWER_GPU,
    ]
    .into_iter()
    .chain(hedra_nvvm::PASSES)
    {
        pass.register();
    }
    CUDA.register();
    GPU_TO_HOST.register();
}

fn cuda(options: &Options) -> Result<String> {
    let stages = [
        with_options(&hedra_gpu_map::libdevice::ALLOW, options)?,
        cpu::model(options)?,
        format!("poly-gpu-clone,poly-gpu-if-convert,poly-gpu-atomics,{}", cpu::LOOSEN),
        "poly-gpu-copy-inputs,poly-gpu-hoist-factors,poly-schedule,poly-gpu-assume-periods".into(),
        with_options(&hedra_gpu_map::MAP, options)?,
        cpu::tune(options)?,
        with_options(&hedra_gpu::LOWER_GPU, options)?,
        cpu::lower(options)?,
        "cse,canonicalize{region-simplify=disabled},cse".into(),
        gpu_to_host(options)?,
        cpu::TO_LLVM.into(),
    ];
    Ok(stages.join(","))
}

/// The pass, with those of the pipeline's options that it takes.
fn with_options(pass: &Pass, options: &Options) -> Result<String> {
    let mut words = Vec::new();
    for name in pass.options {
        let values = options.list::<String>(name)?;
        words.extend((!values.is_empty()).then(|| format!("{name}={}", values.join(","))));
    }
    Ok(format!("{}{{{}}}", pass.name, words.join(" ")))
}

/// Each chip with the version of PTX to write for it. A driver accepts only versions as old as itself.
const CHIPS: [(&str, u32); 11] = [
    ("sm_60", 70),
    ("sm_61", 70),
    ("sm_70", 70),
    ("sm_75", 70),
    ("sm_80", 70),
    ("sm_86", 71),
    ("sm_87", 74),
    ("sm_89", 78),
    ("sm_90", 78),
    ("sm_100", 86),
    ("sm_120", 87),
];

fn gpu_to_host(options: &Options) -> Result<String> {
    let arch = options.get::<String>("arch")?.unwrap_or("sm_80".into());
    let (chip, sim) = if arch == "sim" { ("sm_80", "nvvm-to-sim,") } else { (arch.as_str(), "") };
    let Some((_, ptx)) = CHIPS.iter().find(|(known, _)| *known == chip) else {
        bail!("'{arch}' is not a GPU architecture: use sim, {}", CHIPS.map(|(known, _)| known).join(", "))
    };
    let libdevice = with_options(&hedra_nvvm::LIBDEVICE, options)?;
    Ok(format!(
        "gpu-launch-sink-index-computations,gpu-kernel-outlining,gpu-merge-kernels,nvvm-shuffles,gpu-exact-math,\
         gpu.module(convert-scf-to-cf,convert-math-to-llvm,convert-gpu-to-nvvm,reconcile-unrealized-casts,\
         canonicalize,cse),{sim}nvvm-grid-barriers,nvvm-attach-target{{chip={chip} features=+ptx{ptx} O=3}},\
         {libdevice},gpu-module-to-binary{{format=isa}},gpu-to-runtime"
    ))
}
