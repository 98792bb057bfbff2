//! Removes the driver's own arguments from the compilation database entries that the compiler has written.

use crate::compiler_flags::CompilerFlags;
use std::{ffi::OsString, fs, io, path::PathBuf};

pub const FLAGS: &str = "-MJ* -gen-cdb-fragment-path";

pub fn remove_arguments(flags: &CompilerFlags, arguments: &[OsString]) -> io::Result<()> {
    let entry_file = flags.get_separate_value("-MJ").or(flags.get_joined_value("-MJ")).map(PathBuf::from);
    let directory = flags.get_separate_value("-gen-cdb-fragment-path").and_then(|path| fs::read_dir(path).ok());
    let fragments = directory.into_iter().flatten().flatten().map(|entry| entry.path());
    for path in entry_file.into_iter().chain(fragments).filter(|path| path.is_file()) {
        let Ok(text) = fs::read_to_string(&path) else { continue };
        let remove = |text: String, argument: &OsString| text.replace(&format!(", \"{}\"", argument.display()), "");
        let cleaned = arguments.iter().fold(text.clone(), remove);
        if cleaned != text {
            fs::write(path, cleaned)?;
        }
    }
    Ok(())
}
