//! Executables from other compilers, which are packed to be timed beside Hedra's.

use crate::{manifest, program::Program};
use anyhow::{Context, Result, ensure};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    str::FromStr,
};

#[derive(Clone)]
pub struct Peer {
    name: String,
    /// `None` if the path is a folder of executables that are named as their programs.
    program: Option<String>,
    path: PathBuf,
}

impl FromStr for Peer {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (label, path) = text.split_once('=').context("write PEER=FOLDER or PEER:PROGRAM=FILE")?;
        let (name, program) = label.split_once(':').map_or((label, None), |(name, program)| (name, Some(program)));
        ensure!(Path::new(name).file_name() == Some(name.as_ref()), "'{name}' cannot name a folder");
        Ok(Self { name: name.into(), program: program.map(String::from), path: path.into() })
    }
}

impl Peer {
    pub fn copy_into(&self, folder: &Path, programs: &[Program]) -> Result<()> {
        let (peer, path) = (&self.name, self.path.display());
        let names = || programs.iter().map(|program| &program.name);
        let files: Vec<_> = match &self.program {
            Some(program) => {
                ensure!(names().any(|name| name == program), "--peer {peer}: no program is called {program}");
                vec![(program, self.path.clone())]
            }
            None => names().map(|name| (name, self.path.join(name))).filter(|(_, file)| file.is_file()).collect(),
        };
        ensure!(!files.is_empty(), "--peer {peer}: {path} is not a folder with a file named as one of the programs");

        let home = folder.join(manifest::PEERS).join(peer);
        fs::create_dir_all(&home)?;
        for (program, file) in files {
            let is_executable = file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
            ensure!(is_executable, "--peer {peer}: {} is not an executable file", file.display());
            ensure!(!home.join(program).exists(), "--peer {peer}: two files are given for {program}");
            fs::copy(&file, home.join(program))?;
        }
        Ok(())
    }
}
