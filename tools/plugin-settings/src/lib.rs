//! What a driver and the pass plugin exchange, with the compiler between them: settings in environment variables,
//! and each module's remarks in a log file.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{env, fs};

const PREFIX: &str = "HEDRA_PLUGIN_";

pub struct Settings {
    pub driver_name: String,
    /// The path of hedra-opt, and then its arguments.
    pub optimizer_arguments: Vec<OsString>,
    /// What the driver added to the compiler's command line.
    pub added_arguments: Vec<OsString>,
    /// Whether a failure of hedra-opt fails the build.
    pub is_strict: bool,
    /// Why the command's flags rule out optimisation.
    pub skip_reason: Option<String>,
    /// Present if a report was requested.
    pub log_file: Option<PathBuf>,
}

/// The outcome for one module.
pub struct ModuleLog {
    pub source: PathBuf,
    pub skip_reason: Option<String>,
    /// What hedra-opt printed to stderr.
    pub remarks: Vec<u8>,
}

impl Settings {
    /// Every setting is a list, stored in the variables `NAME_0`, `NAME_1` and so on, and ended by an unset one.
    pub fn to_environment(&self) -> Vec<(String, Option<OsString>)> {
        let lists: [(_, Vec<OsString>); _] = [
            ("DRIVER", vec![(&self.driver_name).into()]),
            ("OPTIMIZER", self.optimizer_arguments.clone()),
            ("ADDED", self.added_arguments.clone()),
            ("STRICT", self.is_strict.then(|| "1".into()).into_iter().collect()),
            ("SKIP", self.skip_reason.iter().map(Into::into).collect()),
            ("LOG", self.log_file.iter().map(Into::into).collect()),
        ];
        let to_variables = |(name, values): (&'static str, Vec<OsString>)| {
            let values = values.into_iter().map(Some).chain([None]).enumerate();
            values.map(move |(index, value)| (format!("{PREFIX}{name}_{index}"), value))
        };
        lists.into_iter().flat_map(to_variables).collect()
    }

    pub fn from_environment() -> Self {
        let read_list =
            |name| (0..).map_while(|index| env::var_os(format!("{PREFIX}{name}_{index}"))).collect::<Vec<_>>();
        let read_text = |name| read_list(name).pop().map(|value| value.to_string_lossy().into_owned());
        Self {
            driver_name: read_text("DRIVER").unwrap_or_default(),
            optimizer_arguments: read_list("OPTIMIZER"),
            added_arguments: read_list("ADDED"),
            is_strict: read_text("STRICT").is_some(),
            skip_reason: read_text("SKIP"),
            log_file: read_list("LOG").pop().map(Into::into),
        }
    }

    /// Writes the three fields of `log`, each after its length, if there is a log file.
    pub fn append_log(&self, log: &ModuleLog) -> io::Result<()> {
        let Some(path) = &self.log_file else { return Ok(()) };
        let skip_reason = log.skip_reason.as_deref().unwrap_or_default();
        let fields = [log.source.as_os_str().as_bytes(), skip_reason.as_bytes(), &log.remarks];
        let record = fields.map(|field| [&field.len().to_ne_bytes(), field].concat()).concat();
        fs::OpenOptions::new().append(true).open(path)?.write_all(&record)
    }

    pub fn read_logs(&self) -> io::Result<Vec<ModuleLog>> {
        let bytes = self.log_file.as_ref().map(fs::read).transpose()?.unwrap_or_default();
        let mut rest = &bytes[..];
        let mut read_field = || {
            let (length, tail) = rest.split_first_chunk()?;
            let field;
            (field, rest) = tail.split_at_checked(usize::from_ne_bytes(*length))?;
            Some(field)
        };
        let read_log = || {
            let (source, skip_reason, remarks) = (read_field()?, read_field()?, read_field()?);
            let skip_reason = (!skip_reason.is_empty()).then(|| String::from_utf8_lossy(skip_reason).into_owned());
            Some(ModuleLog { source: OsStr::from_bytes(source).into(), skip_reason, remarks: remarks.into() })
        };
        Ok(std::iter::from_fn(read_log).collect())
    }
}
