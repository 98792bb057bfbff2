//! What the GPU can do, by packed/probe.c, and the plain loops of packed/yardsticks.c that are held against it.

use super::{
    Check,
    job::{after, finish, first_number, limited},
};
use crate::{
    manifest::{self, Entry},
    output::failure,
};

pub const YARDSTICKS: [&str; 3] = ["sgemm", "dgemm", "stream"];
/// Sizes with one element, and with whole and partial tiles.
const CHECK_SIZES: [&str; 2] = ["1", "137"];

pub struct Measure {
    /// As the probe prints it.
    key: &'static str,
    pub title: &'static str,
    /// What to divide its rate by, and the unit that gives.
    pub unit: (f64, &'static str),
    /// The yardstick whose share of this is shown.
    pub yardstick: Option<&'static str>,
}

const BYTES: (f64, &str) = (1e9, " GB/s");
const FLOPS: (f64, &str) = (1e12, " TFLOP/s");
pub const MEASURES: [Measure; 6] = [
    Measure { key: "sgemm", title: "cuBLAS SGEMM", unit: FLOPS, yardstick: Some("sgemm") },
    Measure { key: "dgemm", title: "cuBLAS DGEMM", unit: FLOPS, yardstick: Some("dgemm") },
    Measure { key: "dgemm-default", title: "cuBLAS DGEMM, default math", unit: FLOPS, yardstick: None },
    Measure { key: "copy", title: "device copy", unit: BYTES, yardstick: Some("stream") },
    Measure { key: "upload", title: "bus to the device", unit: BYTES, yardstick: None },
    Measure { key: "download", title: "bus to the host", unit: BYTES, yardstick: None },
];

pub fn yardstick_name(kind: &str) -> String {
    format!("plain-{kind}")
}

pub fn yardstick(kind: &str, size: u16) -> Entry {
    let check_sizes = CHECK_SIZES.map(String::from).into();
    Entry { name: yardstick_name(kind), check_sizes, arguments: vec![size.to_string()] }
}

pub struct Probe {
    /// All that it printed before it ended, for whatever reason.
    text: String,
    fault: Option<String>,
}

impl Probe {
    pub fn run(options: &Check, limit: f64) -> Self {
        let mut command = limited(limit);
        command.arg(options.folder.join(manifest::PROBE)).arg(options.size.to_string()).args(&options.cublas);
        match finish(&mut command, limit) {
            Ok(ended) => Self {
                text: String::from_utf8_lossy(&ended.output.stdout).into(),
                fault: match ended.timed_out {
                    true => Some(format!("timed out after {limit:.1} s")),
                    false => (!ended.output.status.success()).then(|| failure(&ended.output)),
                },
            },
            Err(error) => Self { text: String::new(), fault: Some(format!("{error:#}")) },
        }
    }

    fn line(&self, key: &str) -> Option<String> {
        after(&self.text, &format!("{key} ")).next().map(String::from)
    }

    pub fn rate(&self, measure: &Measure) -> Option<f64> {
        first_number(&self.line(measure.key)?)
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let cublas = self.line("cublas").or(self.fault.is_none().then(|| "not found; CUBLAS may name its file".into()));
        let notes =
            [("GPU", self.line("device")), ("cuBLAS", cublas), ("The probe did not finish", self.fault.clone())];
        notes.into_iter().filter_map(|(label, note)| Some(format!("{label}: {}", note?)))
    }
}
